import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { afterExit } from './scratch.js';
import { findBinary } from './servers/binaries.js';

const SERVICE_POLICY = '/usr/sbin/policy-rc.d';

/** Installs Debian packages if this process may. Callers look for the programs afterwards. */
export function tryToInstall(packages) {
  if (packages.length === 0 || process.getuid?.() !== 0 || !findBinary('apt-get')) return;
  console.error(`\nInstalling ${packages.join(', ')} with apt-get...`);
  withoutStartingServices(() => {
    aptGet('update');
    // One at a time, so that a package that this distribution lacks does not hold back the others.
    for (const name of packages) aptGet('install', '--yes', '--no-install-recommends', name);
  });
}

function aptGet(...args) {
  spawnSync('apt-get', ['-qq', '-o', 'DPkg::Lock::Timeout=300', ...args], {
    env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
}

/** Debian starts a server as it installs it, unless a policy forbids that. An administrator's own policy stands. */
function withoutStartingServices(install) {
  if (existsSync(SERVICE_POLICY)) return install();
  const guard = afterExit('rm -f "$1"', SERVICE_POLICY);
  writeFileSync(SERVICE_POLICY, '#!/bin/sh\nexit 101\n', { mode: 0o755 });
  install();
  rmSync(SERVICE_POLICY);
  guard.cancel();
}

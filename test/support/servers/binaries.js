import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Debian keeps the real programs off the PATH; what it puts there are wrappers tied to the system's services. */
function debianFolders() {
  const root = '/usr/lib/postgresql';
  const versions = existsSync(root) ? readdirSync(root).sort((a, b) => Number(b) - Number(a)) : [];
  return [...versions.map((version) => join(root, version, 'bin')), '/usr/lib/rabbitmq/bin'];
}

function prefixFolders(prefix) {
  if (!existsSync(join(prefix, 'bin'))) {
    throw new Error(`FLEXIQ_TEST_BIN is "${prefix}", which has no bin folder. Give it a conda-forge prefix.`);
  }
  return [join(prefix, 'lib/rabbitmq/sbin'), join(prefix, 'bin')];
}

/** Where servers are looked for, and the PATH that they run with. `FLEXIQ_TEST_BIN` comes first. */
export function searchPath() {
  const { FLEXIQ_TEST_BIN: prefix, PATH = '' } = process.env;
  return [...(prefix ? prefixFolders(prefix) : []), ...debianFolders(), PATH, '/usr/sbin'].join(delimiter);
}

export function findBinary(name) {
  return searchPath()
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

// Builds both module formats: a Nest 11 app's default Jest cannot load ESM, and a Nest 12 app's cannot load CommonJS
// that requires Nest.
import { spawnSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

function compile(...args) {
  const { status } = spawnSync(process.execPath, [tsc, ...args], { stdio: 'inherit' });
  if (status !== 0) process.exit(1);
}

rmSync('dist', { recursive: true, force: true });
compile('--project', 'tsconfig.json');
compile('--project', 'tsconfig.cjs.json', '--noCheck');
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');

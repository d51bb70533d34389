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

// The dashboard's pages are bundled now, and shipped in place of the module that bundles them.
const { loadAssets } = await import('../dist/esm/dashboard/assets.js');
const assets = JSON.stringify(await loadAssets(new URL('../src/dashboard/', import.meta.url)));
writeFileSync('dist/esm/dashboard/assets.js', `export const loadAssets = async () => (${assets});\n`);
writeFileSync('dist/cjs/dashboard/assets.js', `exports.loadAssets = async () => (${assets});\n`);

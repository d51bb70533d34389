import { fork } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterExit, scratchDirectory } from './scratch.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/**
 * Forks a TypeScript or JavaScript file of src, test or examples, given as a URL or a path from the repository's root.
 * It can import `nestjs-flexiq`, and is killed if it outlives this process. `options` are those of `fork`, and `args`.
 */
export function forkScript(script, env = {}, { args = [], ...options } = {}) {
  const child = fork(compiledPath(script), args, { execArgv: [], env: { ...process.env, ...env }, ...options });
  child.once('exit', afterExit('kill -s KILL "$1"', String(child.pid)).cancel);
  return child;
}

/** Where plain Node can load a file of the repository from. */
export function compiledPath(script) {
  const source = typeof script === 'string' ? resolve(ROOT, script) : fileURLToPath(script.href);
  return join(compiledTree(), relative(ROOT, source)).replace(/\.ts$/, '.js');
}

/** A transpiled copy of the repository, made once per test run and shared with no other. */
export function compiledTree() {
  return (process.env.FLEXIQ_TEST_COMPILED ??= compile());
}

function compile() {
  const tree = scratchDirectory('compiled');
  const transpile = createTranspiler();
  for (const file of ['src', 'test', 'examples'].flatMap(filesUnder)) {
    const [source, target] = [join(ROOT, file), join(tree, file)];
    mkdirSync(dirname(target), { recursive: true });
    if (file.endsWith('.ts')) writeFileSync(target.replace(/\.ts$/, '.js'), transpile(source));
    else copyFileSync(source, target);
  }
  // A package can import itself by name, through its own `exports`.
  const manifest = readFileSync(join(ROOT, 'package.json'), 'utf8');
  writeFileSync(join(tree, 'package.json'), manifest.replaceAll('./dist/esm/', './src/'));
  symlinkSync(join(ROOT, 'node_modules'), join(tree, 'node_modules'));
  return tree;
}

function filesUnder(folder) {
  return readdirSync(join(ROOT, folder), { withFileTypes: true })
    .filter(({ name }) => !/^(\.|node_modules$|dist$)|\.(spec|d)\.ts$/.test(name))
    .flatMap((entry) => (entry.isDirectory() ? filesUnder(join(folder, entry.name)) : join(folder, entry.name)));
}

function createTranspiler() {
  // Loaded here because it is large, and test files only ever reuse the copy that Jest's set-up made.
  const ts = createRequire(import.meta.url)('typescript');
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), (path) => readFileSync(path, 'utf8'));
  const compilerOptions = { ...config.compilerOptions, module: 'esnext', moduleResolution: 'bundler' };
  return (fileName) => ts.transpileModule(readFileSync(fileName, 'utf8'), { fileName, compilerOptions }).outputText;
}

import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { scratchDirectory } from '../support/scratch.js';
import { APPS, TSCONFIG } from './apps.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const TIMEOUT_MS = 600_000;
const scratch = scratchDirectory('package');
const sources = { tarball: '', gitUrl: '' };

/** Resolves to all that the command printed. It sees nothing of the `npm test` and the Jest that it runs under. */
function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const inherited = /^(npm_(package|lifecycle|config_local_prefix)|INIT_CWD|JEST_|NODE_ENV|GIT_|DATABASE_URL|AMQP_URL)/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !inherited.test(name)));
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, env, timeout: TIMEOUT_MS }, (error, stdout, stderr) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout + stderr),
    );
  });
}

const install = (app: string, packages: string[]) =>
  run(app, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error', ...packages);

// From a copy, so that it tests uncommitted work too and leaves the checkout's own `dist` alone.
beforeAll(async () => {
  const copy = join(scratch, 'repository');
  const ignored = ['.git', 'node_modules', 'dist', '.flexiq'];
  cpSync(ROOT, copy, { recursive: true, filter: (path) => !ignored.includes(basename(path)) });
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'];
  await run(copy, 'git', 'init');
  await run(copy, 'git', 'add', '.');
  await run(copy, 'git', ...author, 'commit', '--quiet', '--message=Snapshot');
  sources.gitUrl = `git+${pathToFileURL(copy).href}`;

  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  await run(copy, 'npm', 'pack');
  const { name, version } = JSON.parse(readFileSync(join(copy, 'package.json'), 'utf8'));
  sources.tarball = join(copy, `${name}-${version}.tgz`);
}, TIMEOUT_MS);

describe.each(APPS)('the package in $name', ({ source, manifest, dependencies, testTools, resolution }) => {
  const app = join(scratch, source);
  const installed = (path: string) => join(app, 'node_modules', path);
  const tsc = (...args: string[]) => run(app, process.execPath, installed('typescript/bin/tsc'), ...args);

  beforeAll(async () => {
    mkdirSync(app);
    writeFileSync(join(app, 'package.json'), JSON.stringify({ private: true, ...manifest }));
    writeFileSync(join(app, 'tsconfig.json'), JSON.stringify(TSCONFIG));
    cpSync(join(ROOT, 'examples/checksum'), join(app, 'src'), { recursive: true });
    await install(app, [sources[source], ...dependencies]);
  }, TIMEOUT_MS);

  const readManifest = () => JSON.parse(readFileSync(installed('nestjs-flexiq/package.json'), 'utf8'));

  it('holds every file that its manifest names', () => {
    const paths = JSON.stringify(readManifest()).match(/dist\/[^"]+/g);

    expect(paths).toContain('dist/cjs/index.js');
    expect(paths!.filter((path) => !existsSync(installed(`nestjs-flexiq/${path}`)))).toEqual([]);
  });

  it(
    'compiles and runs the example without the optional peers',
    async () => {
      expect(Object.keys(readManifest().peerDependenciesMeta).filter((peer) => existsSync(installed(peer)))).toEqual(
        [],
      );
      mkdirSync(join(app, 'data'));
      writeFileSync(join(app, 'data/a.txt'), 'hello');

      await tsc();
      const output = await run(app, process.execPath, 'dist/main.js', 'data');

      expect(output).toMatch(/^Files +1\nBytes +5$/m);
      expect(output).toMatch(/^State +completed$/m);
    },
    TIMEOUT_MS,
  );

  it('installs the flexiq command', async () => {
    expect(await run(app, installed('.bin/flexiq'), '--help')).toContain('migrate');
  });

  it(
    "passes a user's Jest test, with its types and no open handle",
    async () => {
      rmSync(join(app, 'src'), { recursive: true });
      cpSync(join(ROOT, 'test/package/users-test.ts'), join(app, 'src/words.spec.ts'));
      await install(app, testTools);

      await tsc('--noEmit', '--types', 'node,jest', ...resolution);
      const output = await run(app, 'npm', 'test', '--', '--detectOpenHandles', '--no-colors');

      expect(output).toMatch(/Tests: +4 passed, 4 total/);
      expect(output).not.toMatch(/open handle|did not exit/);
    },
    TIMEOUT_MS,
  );
});

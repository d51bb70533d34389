import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import ts from 'typescript';
import { compiledTree } from './support/fork.js';
import { onServers } from './support/apps.js';
import { dropNamespace } from './support/namespace.js';
import { describeWith } from './support/requirements.js';
import { scratchDirectory } from './support/scratch.js';

const readme = readFileSync('README.md', 'utf8');
const blockOf = (language) => new RegExp(`\`\`\`${language}\\n(.*?)\`\`\``, 's').exec(readme)![1]!;

async function runInProject(source, env = {}) {
  const compilerOptions = { target: 'es2023', module: 'esnext', experimentalDecorators: true } as any;
  const script = join(compiledTree(), 'readme.js');
  writeFileSync(script, ts.transpileModule(source, { compilerOptions }).outputText);
  const cwd = scratchDirectory('readme');
  mkdirSync(join(cwd, 'src'));
  writeFileSync(join(cwd, 'src/a.txt'), 'four');
  writeFileSync(join(cwd, 'src/b.txt'), 'seven..');
  const { stdout } = await promisify(execFile)(process.execPath, [script], { cwd, env: { ...process.env, ...env } });
  return { lastLine: stdout.trim().split('\n').at(-1), embedded: existsSync(join(cwd, '.flexiq')) };
}

describe("the README's program", () => {
  it('runs as it stands', async () => {
    expect(await runInProject(blockOf('ts'))).toEqual({ lastLine: 'completed: 11 bytes', embedded: true });
  });

  describeWith('servers')('with the options for servers', () => {
    it('gives the same result', async () => {
      const { namespace, broker, database } = onServers();
      const forRoot = blockOf('js').replace('({', `({ namespace: '${namespace}',`).replace(';', '');
      const source = blockOf('ts').replace('FlexiqModule.forRoot()', forRoot);
      const outcome = await runInProject(source, { AMQP_URL: broker.url, DATABASE_URL: database.url });
      await dropNamespace(namespace);
      expect(outcome).toEqual({ lastLine: 'completed: 11 bytes', embedded: false });
    });
  });
});

it('links only to files that exist, in every page of the docs', () => {
  const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync('docs').map((name) => join('docs', name))];
  const targets = pages
    .filter((page) => page.endsWith('.md'))
    .flatMap((page) =>
      [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, link]) =>
        join(dirname(page), link!),
      ),
    );
  expect(targets.length).toBeGreaterThan(20);
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});

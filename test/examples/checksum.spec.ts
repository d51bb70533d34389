import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { forkScript } from '../support/fork.js';
import { dropNamespace, freshNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { scratchDirectory } from '../support/scratch.js';

const scratch = scratchDirectory('checksum');
const sha256 = (content: string) => createHash('sha256').update(content).digest('hex');

function folderWith(files: Record<string, string>) {
  const folder = mkdtempSync(join(scratch, 'input-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** Runs the example. Its `lines` are keyed by their first word. */
async function checksum(args: string[], { env = {}, ...options }: any = {}) {
  const child = forkScript(
    'examples/checksum/main.ts',
    { DATABASE_URL: '', AMQP_URL: '', ...env },
    { args, cwd: scratch, silent: true, ...options },
  );
  const [stdout, stderr, [exitCode]] = await Promise.all([
    text(child.stdout!),
    text(child.stderr!),
    once(child, 'exit'),
  ]);
  const lines = Object.fromEntries(stdout.split('\n').map((line) => line.split(/ {2,}/, 2)));
  return { ...lines, stdout, stderr, exitCode };
}

const FILES = { 'a.txt': 'one', 'deep/b ü.txt': 'three', 'deep/empty': '' };
const SUMMARY = {
  Files: '3',
  Bytes: '8',
  'SHA-256': sha256(`${sha256('one')}  a.txt\n${sha256('three')}  deep/b ü.txt\n${sha256('')}  deep/empty\n`),
  State: 'completed',
  stderr: '',
  exitCode: 0,
};

describe('the checksum example, embedded', () => {
  it('sums the current folder without its own state, .git, node_modules and symbolic links', async () => {
    const cwd = folderWith({ ...FILES, '.git/HEAD': 'x', 'deep/node_modules/x.js': 'x' });
    symlinkSync('a.txt', join(cwd, 'link'));
    symlinkSync('.', join(cwd, 'loop'));
    symlinkSync('nowhere', join(cwd, 'dangling'));

    const result = await checksum([], { cwd });

    expect(result).toMatchObject({ ...SUMMARY, Engine: expect.stringMatching(/^embedded/) });
    expect(result.stdout).not.toContain('\x1b');
  });

  it('takes a relative folder from where npm was called, and draws a progress bar on a terminal', async () => {
    const execArgv = ['--import', 'data:text/javascript,process.stdout.isTTY = true'];

    const { stdout } = await checksum(['deep'], { env: { INIT_CWD: folderWith(FILES) }, execArgv });

    expect(stdout).toMatch(/[█░]{30} \d+\/\d+ jobs/);
    expect(stdout).toMatch(/Files +2\n/);
  });

  it('completes on an empty folder', async () => {
    expect(await checksum([folderWith({})])).toMatchObject({
      ...SUMMARY,
      Files: '0',
      Bytes: '0',
      'SHA-256': sha256(''),
    });
  });

  it('fails on a missing folder, and names it', async () => {
    const missing = join(scratch, 'missing');

    expect(await checksum([missing])).toMatchObject({
      State: 'failed',
      Error: expect.stringContaining(missing),
      exitCode: 1,
    });
  });

  it('names what it cannot read, and sums the rest', async () => {
    const folder = folderWith({ ...FILES, 'secret\x1b[31m': 'x' });
    chmodSync(join(folder, 'secret\x1b[31m'), 0);
    mkdirSync(join(folder, 'locked'), { mode: 0 });
    // Root reads everything, unless it gives that right up.
    const asMortal = process.getuid!() === 0 && {
      execPath: 'setpriv',
      execArgv: ['--bounding-set=-dac_override,-dac_read_search', process.execPath],
    };

    const result = await checksum([folder], { ...asMortal });

    expect(result).toMatchObject({ ...SUMMARY, stderr: expect.stringContaining('EACCES') });
    expect(result.stdout).toMatch(/^Unreadable +EACCES.*locked'\nUnreadable +EACCES.*secret\?\[31m'$/m);
    expect(result.stdout + result.stderr).not.toContain('secret\x1b');
  });
});

describeWith('servers')('the checksum example, on servers', () => {
  const namespace = freshNamespace();
  afterAll(() => dropNamespace(namespace));

  it('uses them when DATABASE_URL and AMQP_URL are set', async () => {
    const env = {
      DATABASE_URL: process.env.FLEXIQ_TEST_DATABASE_URL,
      AMQP_URL: process.env.FLEXIQ_TEST_AMQP_URL,
      FLEXIQ_NAMESPACE: namespace,
    };

    expect(await checksum([folderWith(FILES)], { env })).toMatchObject({
      ...SUMMARY,
      Engine: 'RabbitMQ and PostgreSQL',
    });
  });
});

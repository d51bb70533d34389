import fs from 'node:fs';
import { join } from 'node:path';
import { lockDirectory } from '../../src/engine/embedded/lock.js';
import { scratchDirectory } from '../support/scratch.js';

const scratch = scratchDirectory('lock');

describe('the lock on an embedded directory', () => {
  let directory;

  beforeEach(() => (directory = fs.mkdtempSync(join(scratch, 'directory'))));

  /** Leaves a claim like this process's own, with some parts changed. */
  async function leaveClaim(changes) {
    const release = await lockDirectory(directory);
    const [prefix, pid, scope, startedAt, nonce] = fs.readdirSync(directory)[0].split('.');
    await release();
    const path = join(directory, Object.values({ prefix, pid, scope, startedAt, nonce, ...changes }).join('.'));
    fs.writeFileSync(path, '');
    return path;
  }

  it('admits one app of a process at a time', async () => {
    const release = await lockDirectory(directory);
    await expect(lockDirectory(directory)).rejects.toMatchObject({
      code: 'DIRECTORY_LOCKED',
      message: expect.stringContaining(`another app in this process (${process.pid})`),
    });
    await release();
    await (
      await lockDirectory(directory)
    )();
    expect(fs.readdirSync(directory)).toEqual([]);
  });

  (process.platform === 'linux' ? it : it.skip)('is taken from an earlier process with the same PID', async () => {
    const stale = await leaveClaim({ startedAt: 1 });
    await (
      await lockDirectory(directory)
    )();
    expect(fs.existsSync(stale)).toBe(false);
  });

  it('is taken from another container only once that has stopped touching it', async () => {
    const claim = await leaveClaim({ scope: 'elsewhere' });
    const touching = setInterval(() => fs.utimesSync(claim, new Date(), new Date()), 20);
    await expect(lockDirectory(directory).finally(() => clearInterval(touching))).rejects.toThrow('another container');

    fs.utimesSync(claim, 0, 0);
    await (
      await lockDirectory(directory)
    )();
    expect(fs.readdirSync(directory)).toEqual([]);
  });
});

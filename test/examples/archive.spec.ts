import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { scratchDirectory } from '../support/scratch.js';
import { runExample } from './run-example.js';

describe('the archive example', () => {
  const cwd = scratchDirectory('archive');
  const at = (...path: string[]) => join(cwd, ...path);

  it('archives the files that it can, and leaves no scratch file of those that fail early or late', async () => {
    const files = { 'a.log': 'line\n'.repeat(50_000), 'b ü.log': '' };
    for (const folder of ['logs/subfolder', 'archive/blocked.log.gz', 'tmp'])
      mkdirSync(at(folder), { recursive: true });
    for (const [name, content] of Object.entries({ ...files, 'blocked.log': 'x' }))
      writeFileSync(at('logs', name), content);
    symlinkSync('nowhere', at('logs/dangling.log'));

    const result = await runExample('archive', cwd, ['logs', 'archive'], { TMPDIR: at('tmp') });

    expect(result).toEqual({
      lines: [
        `Archived  ${at('archive/a.log.gz')}`,
        `Archived  ${at('archive/b ü.log.gz')}`,
        expect.stringMatching(/^Failed {4}EISDIR.*blocked\.log\.gz/),
        expect.stringMatching(/^Failed {4}ENOENT.*dangling\.log/),
      ],
      stderr: '',
      exitCode: 1,
    });
    for (const [name, content] of Object.entries(files)) {
      expect(gunzipSync(readFileSync(at('archive', `${name}.gz`))).toString()).toBe(content);
    }
    expect(readdirSync(at('tmp'))).toEqual([]);
  });

  it('names a folder that is missing', async () => {
    expect(await runExample('archive', cwd, ['missing', 'archive'])).toEqual({
      lines: [],
      stderr: expect.stringContaining(at('missing')),
      exitCode: 1,
    });
  });
});

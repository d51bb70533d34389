import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { forkScript } from '../support/fork.js';
import { scratchDirectory } from '../support/scratch.js';

// These share one installation, in order, because initdb takes seconds.
describe('the template of a database in memory', () => {
  const modules = join(scratchDirectory('template'), 'node_modules');
  const cache = join(modules, '.cache', 'nestjs-flexiq');
  let origin;

  function install(version) {
    const manifest = join(modules, '@electric-sql', 'pglite', 'package.json');
    fs.mkdirSync(join(manifest, '..'), { recursive: true });
    fs.writeFileSync(manifest, JSON.stringify({ version }));
  }

  async function start() {
    const child = forkScript('test/embedded/template-user.ts', { MODULES: modules });
    const [[answer]] = await Promise.all([once(child, 'message'), once(child, 'exit')]);
    return answer;
  }

  it('is left whole by processes that race to make it, and spares the next one initdb', async () => {
    install('1.0.0');
    const origins = await Promise.all([start(), start()]);
    expect(fs.readdirSync(cache)).toHaveLength(1);
    expect(origins).toContain((origin = await start()));
  });

  it('is made again when it is damaged', async () => {
    const file = fs.openSync(join(cache, fs.readdirSync(cache)[0]), 'r+');
    fs.writeSync(file, 'damage', 1_000_000);
    fs.closeSync(file);
    const next = await start();
    expect(next).not.toBe(origin);
    expect(await start()).toBe((origin = next));
  });

  it('is not used by another version of PGlite', async () => {
    install('1.0.1');
    expect(await start()).not.toBe(origin);
  });

  it('is done without where it cannot be kept', async () => {
    fs.rmSync(cache, { recursive: true });
    fs.writeFileSync(cache, '');
    expect(await start()).toMatch(/^\d+$/);
  });
});

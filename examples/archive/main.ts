// Compresses, verifies and publishes each file of a folder in a pipeline of its own, and always cleans up after it:
//   node scripts/run.mjs examples/archive/main.ts FOLDER ARCHIVE
import { resolve } from 'node:path';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { ArchiveService } from './archive.service.js';

/** File names may hold control characters, which a terminal would obey. */
const print = (line: string) => console.log(line.replace(/\p{Cc}/gu, '?'));

async function main(): Promise<void> {
  const [from, to] = process.argv.slice(2);
  if (!from || !to) throw new Error('Usage: FOLDER ARCHIVE');

  const app = await NestFactory.createApplicationContext(AppModule, { logger: ['fatal'], abortOnError: false });
  app.enableShutdownHooks();
  try {
    const handle = await app.get(ArchiveService).submit({ from: resolve(from), to: resolve(to) });
    const run = await handle.wait();
    if (run.error) throw new Error(run.error.message);

    for (const outcome of run.result as PromiseSettledResult<string>[]) {
      print(outcome.status === 'fulfilled' ? `Archived  ${outcome.value}` : `Failed    ${outcome.reason.message}`);
    }
    if (run.progress.failed > 0) process.exitCode = 1;
  } finally {
    await app.close();
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});

// Checksums every file of a folder, each in a job of its own: npm start -- [FOLDER]
import { resolve } from 'node:path';
import { NestFactory } from '@nestjs/core';
import { AppModule, usesServers } from './app.module.js';
import { ChecksumService } from './checksum.service.js';
import type { Summary } from './checksum.tasks.js';
import { drawProgress, print, printSummary } from './terminal.js';

async function main(): Promise<void> {
  // npm runs scripts in the package's root, and keeps in INIT_CWD the folder that the command was typed in.
  const folder = process.argv[2] ? resolve(process.env.INIT_CWD ?? '.', process.argv[2]) : process.cwd();
  print(`Folder      ${folder}`);
  print(
    `Engine      ${usesServers ? 'RabbitMQ and PostgreSQL' : 'embedded (set DATABASE_URL and AMQP_URL to use servers)'}`,
  );

  const app = await NestFactory.createApplicationContext(AppModule, { logger: ['warn'] });
  app.enableShutdownHooks();
  try {
    const handle = await app.get(ChecksumService).submit(folder);
    const run = await handle.wait({ onProgress: drawProgress });

    if (run.state === 'completed') printSummary(run.result as Summary);
    else process.exitCode = 1;
    if (run.error) print(`Error       ${run.error.message}`);
    print(`State       ${run.state}`);
  } finally {
    await app.close();
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});

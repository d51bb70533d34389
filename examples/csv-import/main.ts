// Imports orders from a CSV file in batches, tolerates bad rows, and retries them once their cause is fixed:
//   node scripts/run.mjs examples/csv-import/main.ts import examples/csv-import/orders.csv
//   node scripts/run.mjs examples/csv-import/main.ts retry RUN_ID --add-product cocoa
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { ImportService } from './import.service.js';
import { Shop } from './shop.js';

/** A file may hold control characters, which a terminal would obey. */
const print = (line: string) => console.log(line.replace(/\p{Cc}/gu, '?'));

async function main(): Promise<void> {
  const options = { 'add-product': { type: 'string', multiple: true } } as const;
  const { positionals, values } = parseArgs({ options, allowPositionals: true });
  const [command, subject] = positionals;
  if (!subject || (command !== 'import' && command !== 'retry')) {
    throw new Error('Usage: (import FILE | retry RUN_ID) [--add-product NAME]');
  }

  const app = await NestFactory.createApplicationContext(AppModule, { logger: ['fatal'], abortOnError: false });
  app.enableShutdownHooks();
  try {
    const [imports, shop] = [app.get(ImportService), app.get(Shop)];
    for (const product of values['add-product'] ?? []) await shop.addProduct(product);
    const handle = await (command === 'import' ? imports.submit(resolve(subject)) : imports.retry(subject));
    const run = await handle.wait();

    print(`Run       ${run.runId}`);
    for (const { index, error } of await handle.nodes({ status: 'failed' })) {
      if (index !== undefined) print(`Rejected  ${error!.message}`);
    }
    print(run.error ? `Failed    ${run.error.message}` : `Imported  ${run.result} orders`);
    const { orders, units } = await shop.totals();
    print(`Shop      ${orders} orders, ${units} units`);
    if (run.state !== 'completed') process.exitCode = 1;
  } finally {
    await app.close();
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});

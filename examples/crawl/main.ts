// Crawls a local site under a rate limit, and waits when it answers 429: node scripts/run.mjs examples/crawl/main.ts
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { CrawlService } from './crawl.service.js';
import type { Report } from './crawl.tasks.js';
import { startSite } from './site.js';

const app = await NestFactory.createApplicationContext(AppModule, { logger: ['fatal'], abortOnError: false });
app.enableShutdownHooks();
const site = await startSite();
try {
  const handle = await app.get(CrawlService).submit(site.url);
  const run = await handle.wait();
  if (run.error) throw new Error(run.error.message);

  const { pages, words, errors } = run.result as Report;
  console.log(`Crawled   ${pages} pages, ${words} words`);
  for (const error of errors) console.log(`Broken    ${error}`);
  console.log(`Requests  ${site.requests.length}`);
  console.log(`429s      ${site.refusals.busy} as the site was busy, ${site.refusals.tooFast} for going too fast`);
} finally {
  await app.close();
  site.close();
}

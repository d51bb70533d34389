import { Module } from '@nestjs/common';
import { FlexiqModule } from 'nestjs-flexiq';
import { CrawlService } from './crawl.service.js';
import { CrawlTasks } from './crawl.tasks.js';

// The rate limit holds for all replicas together, and counts retries. Concurrency is for each replica.
const queues = { default: {}, http: { concurrency: 5, rateLimit: { max: 10, perMs: 1_000 } } };

@Module({
  imports: [FlexiqModule.forRoot({ worker: { queues } })],
  providers: [CrawlService, CrawlTasks],
})
export class AppModule {}

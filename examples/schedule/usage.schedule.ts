import { Injectable } from '@nestjs/common';
import { Cron, CronExpression } from '@nestjs/schedule';
import { FlexiqService } from 'nestjs-flexiq';

const HOUR_MS = 3_600_000;

@Injectable()
export class UsageSchedule {
  constructor(private readonly queue: FlexiqService) {}

  /** Fires on every replica. They all name the same hour, so they share one run, and any one of them is enough. */
  @Cron(CronExpression.EVERY_HOUR, { name: 'usage', timeZone: 'UTC' })
  async submit(): Promise<void> {
    // The nearest hour, since a timer can fire a little early as well as late.
    const hour = new Date(Math.round(Date.now() / HOUR_MS) * HOUR_MS);
    await this.queue.workflows
      .define('usage')
      .step('list', 'listFolders')
      .fanOut('measure', { after: 'list', task: 'measureFolder' })
      .fanIn('report', { after: 'measure', task: 'reportUsage', args: [hour] })
      .submit({ idempotencyKey: hour.toISOString() });
  }
}

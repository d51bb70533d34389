import { Module } from '@nestjs/common';
import { ScheduleModule } from '@nestjs/schedule';
import { FlexiqModule } from 'nestjs-flexiq';
import { UsageSchedule } from './usage.schedule.js';
import { UsageTasks } from './usage.tasks.js';

const WEEK_MS = 7 * 24 * 3_600_000;

@Module({
  imports: [
    ScheduleModule.forRoot(),
    FlexiqModule.forRootAsync({
      useFactory: () => ({
        broker: { url: process.env.AMQP_URL },
        database: { url: process.env.DATABASE_URL },
        namespace: process.env.FLEXIQ_NAMESPACE,
        // A key holds for as long as its run is stored, so keep runs for longer than a period.
        retention: { completedMs: WEEK_MS, failedMs: WEEK_MS },
      }),
    }),
  ],
  providers: [UsageSchedule, UsageTasks],
})
export class AppModule {}

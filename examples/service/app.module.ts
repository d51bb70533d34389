import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { FlexiqModule } from 'nestjs-flexiq';
import { FlexiqHealthIndicator } from 'nestjs-flexiq/health';
import { HealthController } from './health.controller.js';
import { optionsFrom } from './options.js';
import { PrimeTasks } from './prime.tasks.js';
import { RunsController } from './runs.controller.js';

@Module({
  imports: [FlexiqModule.forRootAsync({ useFactory: () => optionsFrom(process.env) }), TerminusModule],
  controllers: [HealthController, RunsController],
  // Every role has the tasks: a process that submits must know their queue, even when no worker has ever run.
  providers: [FlexiqHealthIndicator, PrimeTasks],
})
export class AppModule {}

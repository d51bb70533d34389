import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { SchedulerRegistry } from '@nestjs/schedule';
import { FlexiqService } from 'nestjs-flexiq';
import { AppModule } from '../../examples/schedule/app.module.js';
import { UsageSchedule } from '../../examples/schedule/usage.schedule.js';
import { dropNamespace, freshNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { scratchDirectory } from '../support/scratch.js';
import { until } from '../support/until.js';

describeWith('servers')('the schedule example, on three replicas', () => {
  const namespace = freshNamespace();
  let replicas: INestApplicationContext[];
  const workflows = () => replicas[0]!.get(FlexiqService).workflows;
  const cronJobOf = (replica) => replica.get(SchedulerRegistry).getCronJob('usage');

  beforeAll(async () => {
    const folder = scratchDirectory('schedule');
    for (const name of ['photos/2026', 'empty']) mkdirSync(join(folder, name), { recursive: true });
    writeFileSync(join(folder, 'photos/a'), 'one');
    writeFileSync(join(folder, 'photos/2026/b'), 'three');
    Object.assign(process.env, {
      DATABASE_URL: process.env.FLEXIQ_TEST_DATABASE_URL,
      AMQP_URL: process.env.FLEXIQ_TEST_AMQP_URL,
      FLEXIQ_NAMESPACE: namespace,
      FOLDER: folder,
    });
    const start = () => NestFactory.createApplicationContext(AppModule, { logger: false, abortOnError: false });
    replicas = await Promise.all([start(), start(), start()]);
  });

  afterAll(async () => {
    await Promise.all(replicas.map((replica) => replica.close()));
    await dropNamespace(namespace);
  });

  /** Calls `submit` as if the clock showed this time. */
  function at<Result>(time: string, submit: () => Result) {
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.parse(time));
    try {
      return submit();
    } finally {
      clock.mockRestore();
    }
  }

  it('is due on the hour, and measures the folders when its timer fires', async () => {
    expect(replicas.map((replica) => cronJobOf(replica).nextDate().toMillis() % 3_600_000)).toEqual([0, 0, 0]);

    await at('2020-01-01T08:00:00Z', () => cronJobOf(replicas[1]).fireOnTick());

    const run = await until(async () => (await workflows().list({ idempotencyKey: '2020-01-01T08:00:00.000Z' }))[0]);
    expect((await workflows().handle(run.runId).wait()).result).toEqual({ photos: 8, empty: 0 });
  });

  it('makes one run for each hour, whether a replica is early, on time or late', async () => {
    const rounds = [
      ['08:59:59.998', '09:00:00.000', '09:00:07.000'],
      ['10:00:00.001', '10:00:00.001', '10:00:00.001'],
    ];

    for (const times of rounds) {
      await Promise.all(
        replicas.map((replica, index) => at(`2020-01-02T${times[index]}Z`, () => replica.get(UsageSchedule).submit())),
      );
    }

    const hours: string[] = [];
    for (const { runId } of await workflows().list({ name: 'usage' })) {
      await workflows().handle(runId).wait();
      hours.push(((await workflows().handle(runId).args('report'))![1] as Date).toISOString());
    }
    expect(hours.filter((hour) => hour.startsWith('2020-01-02')).sort()).toEqual([
      '2020-01-02T09:00:00.000Z',
      '2020-01-02T10:00:00.000Z',
    ]);
  });
});

// One process of the soak. It answers the requests of `replica.ts`, and otherwise is an app like any other.
import { ConsoleLogger, Logger } from '@nestjs/common';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { submitScenario } from '../model/submit.js';
import { modelTasks } from '../model/tasks.js';
import { startFlexiq } from '../support/apps.js';

const options = JSON.parse(process.argv[2]);
const { app, queue } = await startFlexiq(options, options.worker ? modelTasks() : {});
Logger.overrideLogger(new ConsoleLogger({ logLevels: ['error', 'warn'], colors: false }));
app.enableShutdownHooks();

/** With the stock client, a connection that is ended just as it opens takes the process with it. */
class Client extends pg.Client {
  constructor(config) {
    super(config);
    this.on('error', () => {});
  }
}

/** The app's own, for submits that are part of its transactions. */
const dataSource = new DataSource({ type: 'postgres', ...options.database, poolSize: 4, extra: { Client } });
await dataSource.initialize();

const answers = {
  submit: (scenario, fix) => submitScenario(queue, dataSource, scenario, fix),
  heap() {
    globalThis.gc!();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  },
};

process.on('message', async ({ id, request, args }: any) => {
  try {
    process.send!({ id, value: await answers[request](...args) });
  } catch (error: any) {
    process.send!({ id, error: { message: error.message, code: error.code } });
  }
});
process.send!('ready');

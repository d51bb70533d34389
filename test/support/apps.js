import { join } from 'node:path';
import { NestFactory } from '@nestjs/core';
import { FlexiqModule, FlexiqService } from 'nestjs-flexiq';
import { freshNamespace } from './namespace.js';
import { scratchDirectory } from './scratch.js';

/** Module options for a fresh namespace on the shared servers, or on those given. */
export function onServers({
  databaseUrl = process.env.FLEXIQ_TEST_DATABASE_URL,
  amqpUrl = process.env.FLEXIQ_TEST_AMQP_URL,
} = {}) {
  return { namespace: freshNamespace(), broker: { url: amqpUrl }, database: { url: databaseUrl } };
}

/** Module options for the embedded engine, in a fresh directory. */
export function embedded() {
  return { embedded: { directory: join(scratchDirectory('embedded'), 'state') } };
}

/**
 * Starts a Nest application context with `FlexiqModule` and some tasks, each a handler or `[handler, options]`.
 * Nest has one logger for the whole process, so `logs` gets the lines of every app until another is started.
 */
export async function startFlexiq(options, tasks = {}) {
  const logs = [];
  const record = (level) => (message) => void logs.push(`${level}: ${message}`);
  const logger = { log: record('log'), warn: record('warn'), error: record('error') };
  const root = { module: class AppModule {}, imports: [FlexiqModule.forRoot({ ...options, autoStart: false })] };
  const app = await NestFactory.createApplicationContext(root, { logger, abortOnError: false });
  const queue = app.get(FlexiqService);
  for (const [name, task] of Object.entries(tasks)) queue.task(name, ...[task].flat());
  if (options.autoStart !== false) await queue.runWorker();
  return { app, queue, logs, close: () => app.close() };
}

import { NestFactory } from '@nestjs/core';
import { FlexiqModule, FlexiqService } from '../../dist/esm/index.js';
import { ON_PURPOSE, tasks } from './tasks.mjs';

const ignore = () => {};

export const logger = {
  log: ignore,
  warn: ignore,
  error: (message) => String(message).includes(ON_PURPOSE) || console.error(message),
};

/** The built package in a Nest application context. It consumes nothing until `queue.runWorker()`. */
export async function createApp(options) {
  const root = { module: class BenchModule {}, imports: [FlexiqModule.forRoot({ ...options, autoStart: false })] };
  return withTasks(await NestFactory.createApplicationContext(root, { logger, abortOnError: false }));
}

export function withTasks(app) {
  const queue = app.get(FlexiqService);
  for (const [name, handler] of Object.entries(tasks)) queue.task(name, handler);
  return { queue, close: () => app.close() };
}

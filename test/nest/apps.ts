import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { FlexiqModule, FlexiqService, type FlexiqOptions } from 'nestjs-flexiq';
import { useTestEngine } from 'nestjs-flexiq/testing';
import { onServers } from '../support/apps.js';
import { dropNamespace } from '../support/namespace.js';

export const QUIET = { logger: false, abortOnError: false } as const;

const open: { close(): Promise<unknown> }[] = [];

afterEach(async () => {
  for (const app of open.splice(0).reverse()) await app.close();
});

export function closeAfterTest<T extends { close(): Promise<unknown> }>(app: T): T {
  open.push(app);
  return app;
}

export function rootModule(metadata) {
  @Module(metadata)
  class AppModule {}
  return AppModule;
}

export async function startApp(metadata) {
  return closeAfterTest(await NestFactory.createApplicationContext(rootModule(metadata), QUIET));
}

/** Options for the shared servers, in a namespace that is removed after the test. */
export function serverOptions() {
  const options = onServers();
  closeAfterTest({ close: () => dropNamespace(options.namespace) });
  return options;
}

/** A testing module on the test engine, with a quiet logger. `FlexiqModule` is its last import. */
export function testModule({ imports = [], ...metadata }: any = {}, options?: FlexiqOptions) {
  const builder = Test.createTestingModule({ ...metadata, imports: [...imports, FlexiqModule.forRoot(options)] });
  return useTestEngine(builder).setLogger({ log() {}, warn() {}, error() {} });
}

/** Starts the app that the enclosing `describe` shares: an engine takes far longer to start than a test to run. */
export function sharedApp(metadata, options?: FlexiqOptions) {
  const shared = {
    app: undefined as any,
    queue: undefined as unknown as FlexiqService,
    /** Runs one task to its end. */
    async run(task: string, ...args: unknown[]) {
      const handle = await shared.queue.enqueue(task, args);
      const run = await handle.wait();
      const [node] = await handle.nodes();
      return { ...run, attempts: node!.attempts };
    },
  };
  beforeAll(async () => {
    shared.app = await (await testModule(metadata, options).compile()).createNestApplication().init();
    shared.queue = shared.app.get(FlexiqService);
  });
  afterAll(() => shared.app?.close());
  return shared;
}

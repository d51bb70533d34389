// A test as a user would write it. The package test copies it into apps that have installed the package.
import { Injectable, Module, type INestApplication } from '@nestjs/common';
import { Server } from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import { currentJob, FlexiqModule, FlexiqServer, FlexiqService, Task } from 'nestjs-flexiq';
import { FlexiqDashboardModule } from 'nestjs-flexiq/dashboard';
import { FlexiqHealthIndicator } from 'nestjs-flexiq/health';
import { runAsJob, useTestEngine } from 'nestjs-flexiq/testing';

@Injectable()
class WordTasks {
  @Task('measure')
  measure(word: string) {
    return `${currentJob().index}:${word.length}`;
  }

  @Task('join')
  join(lengths: string[]) {
    return lengths.join(' ');
  }
}

declare module 'nestjs-flexiq' {
  interface FlexiqTasks {
    measure: WordTasks['measure'];
    join: WordTasks['join'];
  }
}

// Nest's tsconfig emits declarations, so the package must export every type that this one is inferred from.
export function defineWords(queue: FlexiqService) {
  return queue.workflows
    .define('words')
    .fanOut('measure', { task: 'measure' })
    .fanIn('join', { after: 'measure', task: 'join' });
}

@Module({
  imports: [
    FlexiqModule.forRoot({ broker: { url: process.env.AMQP_URL }, database: { url: process.env.DATABASE_URL } }),
    FlexiqDashboardModule.forRoot({ guards: [{ canActivate: () => true }] }),
  ],
  providers: [WordTasks, FlexiqHealthIndicator],
})
class AppModule {}

let app: INestApplication;

beforeAll(async () => {
  app = (await useTestEngine(Test.createTestingModule({ imports: [AppModule] })).compile()).createNestApplication();
  app.connectMicroservice({ strategy: app.get(FlexiqServer) });
  await app.startAllMicroservices();
  await app.listen(0, '127.0.0.1');
}, 120_000);

afterAll(() => app.close(), 120_000);

it('runs a workflow without servers', async () => {
  const handle = await defineWords(app.get(FlexiqService)).submit({ input: ['a', 'bcd'] });

  expect(await handle.wait()).toMatchObject({ state: 'completed', result: '0:1 1:3' });
}, 120_000);

it("runs it on one of Nest's servers", () => {
  const server: Server = app.get(FlexiqServer);

  expect(server).toBeInstanceOf(Server);
  expect(app.get(FlexiqHealthIndicator).liveness()).toMatchObject({ flexiq: { status: 'up', phase: 'running' } });
});

it("serves the dashboard's script from the package", async () => {
  const response = await fetch(`${await app.getUrl()}/flexiq?asset=script`);

  expect(await response.text()).toContain('Retry run');
}, 120_000);

it('calls a handler directly', () => {
  expect(runAsJob(() => new WordTasks().measure('ab'), { index: 7 })).toBe('7:2');
});

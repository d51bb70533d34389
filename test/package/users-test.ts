// A test as a user would write it. The package test copies it into apps that have installed the package.
import { Injectable, Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { currentJob, FlexiqModule, FlexiqService, Task } from 'nestjs-flexiq';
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

@Module({
  imports: [
    FlexiqModule.forRoot({ broker: { url: process.env.AMQP_URL }, database: { url: process.env.DATABASE_URL } }),
  ],
  providers: [WordTasks],
})
class AppModule {}

it('runs a workflow without servers', async () => {
  const app = await useTestEngine(Test.createTestingModule({ imports: [AppModule] })).compile();
  await app.init();
  try {
    const handle = await app
      .get(FlexiqService)
      .workflows.define('words')
      .fanOut('measure', { task: 'measure' })
      .fanIn('join', { after: 'measure', task: 'join' })
      .submit({ input: ['a', 'bcd'] });

    expect(await handle.wait()).toMatchObject({ state: 'completed', result: '0:1 1:3' });
  } finally {
    await app.close();
  }
}, 120_000);

it('calls a handler directly', () => {
  expect(runAsJob(() => new WordTasks().measure('ab'), { index: 7 })).toBe('7:2');
});

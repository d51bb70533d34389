import { Inject, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { FlexiqModule, FlexiqService, Task } from 'nestjs-flexiq';
import { useTestEngine } from 'nestjs-flexiq/testing';

// Plays the scenario that its argument names, prints how that ended, and leaves Node to exit by itself.

class Echo {
  @Task('echo') echo(value: unknown) {
    return value;
  }
}

class Duplicate extends Echo {}

class Unresolvable {
  constructor(@Inject('missing') readonly missing: unknown) {}
}

const throwing = { provide: 'throwing', inject: [FlexiqService], useFactory: () => Promise.reject(new Error('Threw')) };
const imports = [FlexiqModule.forRoot(JSON.parse(process.env.OPTIONS!))];

function boot(providers) {
  @Module({ imports, providers })
  class AppModule {}
  return NestFactory.createApplicationContext(AppModule, { logger: false, abortOnError: false });
}

const compile = (providers) => useTestEngine(Test.createTestingModule({ imports, providers })).compile();

const scenarios = {
  'an app that closes': () => boot([Echo]),
  'a refused boot': () => boot([Echo, Duplicate]),
  'a test that closes': () => compile([Echo]),
  'a test that fails to compile before the engine is open': () => compile([Unresolvable]),
  'a test that fails to compile after it': () => compile([throwing]),
};

try {
  const app = await scenarios[process.argv[2]!]();
  const run = await (await app.get(FlexiqService).enqueue('echo', [1])).wait();
  await app.close();
  console.log(run.state);
} catch (error) {
  console.log((error as Error).message);
}

import { jest } from '@jest/globals';
import { Controller, Inject, Injectable, Module, Scope } from '@nestjs/common';
import { ContextIdFactory, ModuleRef, REQUEST } from '@nestjs/core';
import { currentJob, FlexiqService, Task, type Job } from 'nestjs-flexiq';
import { of } from 'rxjs';
import { closeAfterTest, sharedApp, testModule } from './apps.js';

describe('@Task', () => {
  @Injectable()
  class Greeter {
    greeting = 'Hello';
  }

  @Injectable()
  class Plain {
    constructor(private readonly greeter: Greeter) {}

    @Task('greet')
    @Task('welcome')
    greet(name: string) {
      return `${this.greeter.greeting}, ${name}`;
    }

    @Task('rest') rest(...args: unknown[]) {
      return args;
    }

    @Task('observable') observable() {
      return of(1, 2, 3);
    }

    @Task('asyncObservable') async asyncObservable() {
      return of(1, 2, 3);
    }

    @Task('flaky', { maxRetries: 1 }) flaky() {
      throw new Error('down');
    }

    @Task('configured', { maxRetries: 0 }) configured() {
      throw new Error('down');
    }

    get unreadable(): never {
      throw new Error('A getter was read.');
    }
  }

  @Controller()
  class Routes {
    @Task('onController') task() {
      return 'controller';
    }
  }

  abstract class Base {
    @Task('inherited') inherited() {
      return this.constructor.name;
    }

    @Task('overridden') overridden() {
      return 'base';
    }

    @Task('oldName') renamed() {
      return 'base';
    }
  }

  @Injectable()
  class Derived extends Base {
    override overridden() {
      return 'derived';
    }

    @Task('newName') override renamed() {
      return 'derived';
    }
  }

  class Made {
    constructor(private readonly origin: string) {}

    @Task('made') task() {
      return this.origin;
    }
  }

  const shared = sharedApp(
    {
      controllers: [Routes],
      providers: [
        Greeter,
        Plain,
        Derived,
        { provide: 'alias', useExisting: Plain },
        { provide: 'same instance', inject: [Plain], useFactory: (plain) => plain },
        { provide: 'made', useFactory: async () => new Made('factory') },
        { provide: 'null', useValue: null },
        { provide: 'number', useValue: 1 },
        { provide: 'bare', useValue: Object.create(null) },
      ],
    },
    { tasks: { configured: { maxRetries: 2 } } },
  );

  it.each([
    ['a provider with its dependencies, under however many tokens', 'greet', ['Ada'], 'Hello, Ada'],
    ['a method with two names', 'welcome', ['Ada'], 'Hello, Ada'],
    ['a controller', 'onController', [], 'controller'],
    ['an inherited method', 'inherited', [], 'Derived'],
    ['the override of an inherited method', 'overridden', [], 'derived'],
    ['an override under its own name', 'newName', [], 'derived'],
    ['what a factory made', 'made', [], 'factory'],
    ['a method with rest parameters', 'rest', [1, undefined, 3], [1, undefined, 3]],
    ['a method that returns an Observable', 'observable', [], 3],
    ['an async method that returns one', 'asyncObservable', [], 3],
  ])('runs %s', async (_, task, args, result) => {
    expect(await shared.run(task, ...args)).toMatchObject({ state: 'completed', result });
  });

  it('drops the inherited name of a method that is decorated again', async () => {
    expect((await shared.run('oldName')).state).toBe('failed');
  });

  it('applies its options, under those of the module', async () => {
    expect(await shared.run('flaky')).toMatchObject({ state: 'failed', attempts: 2 });
    expect(await shared.run('configured')).toMatchObject({ state: 'failed', attempts: 3 });
  });

  it('lets a test spy on the method', async () => {
    const spy = jest.spyOn(shared.app.get(Plain), 'greet').mockReturnValue('spied');
    expect((await shared.run('greet', 'Ada')).result).toBe('spied');
    spy.mockRestore();
  });

  it('is not replaced by queue.task(), which replaces only itself', async () => {
    expect(() => shared.queue.task('greet', () => 1)).toThrow(
      /"greet" has two handlers: Plain\.greet\(\).*queue\.task/,
    );
    shared.queue.task('function', () => 1);
    shared.queue.task('function', () => 2);
    expect((await shared.run('function')).result).toBe(2);
  });
});

describe('a scoped provider', () => {
  let created = 0;

  @Injectable({ scope: Scope.REQUEST })
  class Unit {
    readonly id = ++created;
    constructor(@Inject(REQUEST) readonly job: Job) {}
  }

  @Injectable()
  class Sibling {
    constructor(readonly unit: Unit) {}
  }

  const seen: { unit: number; attempt: number }[] = [];

  @Injectable()
  class Bubbled {
    constructor(
      private readonly unit: Unit,
      private readonly sibling: Sibling,
      private readonly moduleRef: ModuleRef,
    ) {}

    @Task('secondTry') secondTry() {
      seen.push({ unit: this.unit.id, attempt: this.unit.job.attempt });
      if (currentJob().attempt === 1) throw new Error('Once more.');
      return this.sibling.unit === this.unit && this.unit.job === currentJob();
    }

    @Task('sameScope') async sameScope() {
      return this.unit === (await this.moduleRef.resolve(Unit, ContextIdFactory.getByRequest(currentJob())));
    }

    @Task('nodeName') async nodeName() {
      await new Promise(setImmediate);
      return this.unit.job.nodeName;
    }
  }

  @Injectable({ scope: Scope.TRANSIENT })
  class Transient {
    private calls = 0;

    @Task('transient') count() {
      return ++this.calls;
    }
  }

  @Controller({ scope: Scope.REQUEST })
  class ScopedRoutes {
    private calls = 0;

    @Task('scopedController') count() {
      return ++this.calls;
    }
  }

  class Made {
    constructor(private readonly job: Job) {}

    @Task('scopedFactory') runId() {
      return this.job.runId;
    }
  }

  @Injectable({ scope: Scope.REQUEST })
  class Renamed {
    private calls = 0;

    @Task('scopedUseClass') count() {
      return ++this.calls;
    }
  }

  @Injectable({ scope: Scope.REQUEST })
  class Broken {
    constructor() {
      throw new Error('No tenant.');
    }

    @Task('broken', { maxRetries: 1 }) task() {}
  }

  const shared = sharedApp({
    controllers: [ScopedRoutes],
    providers: [
      Unit,
      Sibling,
      Bubbled,
      Transient,
      Broken,
      { provide: 'alias', useExisting: Bubbled },
      { provide: 'renamed', useClass: Renamed },
      { provide: Made, scope: Scope.REQUEST, inject: [REQUEST], useFactory: (job) => new Made(job) },
    ],
  });

  it('gets one fresh scope for each attempt, where REQUEST is the job', async () => {
    expect((await shared.run('secondTry')).result).toBe(true);
    expect(seen.map(({ attempt }) => attempt)).toEqual([1, 2]);
    expect(seen[0]!.unit).not.toBe(seen[1]!.unit);
  });

  it('finds its scope again from the job', async () => {
    expect((await shared.run('sameScope')).result).toBe(true);
  });

  it('keeps the scopes of concurrent jobs apart', async () => {
    const items = Array.from({ length: 30 }, (_, index) => index);
    const handle = await shared.queue.workflows
      .define('wide')
      .fanOut('each', { task: 'nodeName' })
      .submit({ input: items });
    expect((await handle.wait()).result).toEqual(items.map((index) => `each[${index}]`));
  });

  it.each(['transient', 'scopedController', 'scopedUseClass'])('is created anew for each job: %s', async (task) => {
    expect([(await shared.run(task)).result, (await shared.run(task)).result]).toEqual([1, 1]);
  });

  it('may come from a factory whose token is its class', async () => {
    const run = await shared.run('scopedFactory');
    expect(run.result).toBe(run.runId);
  });

  it('fails the attempt when it cannot be created', async () => {
    expect(await shared.run('broken')).toMatchObject({
      state: 'failed',
      attempts: 2,
      error: { message: 'No tenant.' },
    });
  });
});

describe('a mistake', () => {
  class First {
    @Task('twice') one() {}
  }

  it('names both methods that share a task name', async () => {
    class Second {
      @Task('twice') other() {}
    }
    await expect(testModule({ providers: [First, Second] }).compile()).rejects.toMatchObject({
      code: 'INVALID_TASK',
      message: expect.stringMatching(/"twice".*First\.one\(\).*Second\.other\(\)/),
    });
  });

  it('names both modules that provide one class of tasks', async () => {
    @Module({ providers: [First] })
    class Left {}
    @Module({ providers: [First] })
    class Right {}
    await expect(testModule({ imports: [Left, Right] }).compile()).rejects.toThrow(
      /in Left.*in Right.*Provide First once/,
    );
  });

  it('is found when queue.task() took the name first', async () => {
    const early = { provide: 'early', inject: [FlexiqService], useFactory: (queue) => queue.task('twice', () => {}) };
    await expect(testModule({ providers: [First, early] }).compile()).rejects.toThrow(/First\.one\(\).*queue\.task/);
  });

  it('is found in the options of a decorator', async () => {
    class Misspelt {
      @Task('misspelt', { maxRetry: 1 } as any) task() {}
    }
    await expect(testModule({ providers: [Misspelt] }).compile()).rejects.toThrow(/maxRetry.*maxRetries/);
  });

  it('is found on a static method', () => {
    expect(() => {
      class Static {
        @Task('static') static task() {}
      }
      return Static;
    }).toThrow(/"task", which is not an instance method/);
  });
});

it('serves a task from the stand-in of an overridden provider, and frees the names that it lacks', async () => {
  class Mailer {
    @Task('send') send() {
      return 'sent';
    }
    @Task('bounce') bounce() {}
  }
  const builder = testModule({ providers: [Mailer] }).overrideProvider(Mailer);
  const queue = closeAfterTest(await builder.useValue({ send: () => 'faked' }).compile()).get(FlexiqService);
  queue.task('bounce', () => 'stubbed');

  expect((await (await queue.enqueue('send')).wait()).result).toBe('faked');
  expect((await (await queue.enqueue('bounce')).wait()).result).toBe('stubbed');
});

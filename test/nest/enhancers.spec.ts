import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  BadRequestException,
  Catch,
  DefaultValuePipe,
  Inject,
  Injectable,
  ParseIntPipe,
  Scope,
  ServiceUnavailableException,
  SetMetadata,
  UnauthorizedException,
  UseGuards,
  UseInterceptors,
  UsePipes,
} from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE, Reflector, REQUEST } from '@nestjs/core';
import { RpcException } from '@nestjs/microservices';
import { currentJob, RetryAfterError, Task, type Job } from 'nestjs-flexiq';
import { catchError, map, of } from 'rxjs';
import { until } from '../support/until.js';
import { sharedApp } from './apps.js';

const wrap = (label: string) => ({
  intercept: (_, next) => next.handle().pipe(map((result: string) => `${label}(${result})`)),
});

const throwing = (error: unknown) => () => {
  throw error;
};

describe('declared enhancers', () => {
  const order: string[] = [];
  const guard = (label) => ({ canActivate: () => order.push(label) > 0 });
  const pipe = (label) => ({ transform: (value) => (order.push(label), value) });
  const interceptor = (label) => ({ intercept: (_, next) => (order.push(label), next.handle()) });
  const local = new AsyncLocalStorage<string>();
  let context;

  @UseGuards(guard('class guard'))
  @UseInterceptors(interceptor('class interceptor'))
  @UsePipes(pipe('class pipe'))
  class Ordered {
    @Task('ordered')
    @UseGuards(guard('method guard'))
    @UseInterceptors(interceptor('method interceptor'))
    @UsePipes(pipe('method pipe'))
    task(_: number) {
      order.push('handler');
    }
  }

  @Injectable()
  class PlanGuard {
    constructor(private readonly reflector: Reflector) {}

    canActivate(context) {
      return of(this.reflector.get('plan', context.getHandler()) === context.getArgByIndex(0));
    }
  }

  @Injectable({ scope: Scope.REQUEST })
  class Tenant {
    name?: string;
    constructor(@Inject(REQUEST) readonly job: Job) {}
  }

  @Injectable()
  class TenantGuard {
    constructor(private readonly tenant: Tenant) {}

    canActivate(context) {
      this.tenant.name = context.getArgByIndex(0);
      return this.tenant.job === currentJob();
    }
  }

  @Injectable()
  class Tenanted {
    constructor(private readonly tenant: Tenant) {}

    @Task('tenanted') @UseGuards(TenantGuard) task() {
      return this.tenant.name;
    }
  }

  @Injectable()
  class Counting {
    private count = 0;
    intercept = (_, next) => next.handle().pipe(map(() => ++this.count));
  }

  @Injectable()
  class TenantInterceptor {
    constructor(private readonly tenant: Tenant) {}
    intercept = () => of(this.tenant.job.runId);
  }

  class Made {
    @Task('madeCounting') @UseInterceptors(Counting) counting() {}
    @Task('madeScoped') @UseInterceptors(TenantInterceptor) scoped() {}
  }

  class Guarded {
    @Task('overridden') @UseGuards({ canActivate: () => false }) task() {}
  }

  class Overriding extends Guarded {
    override task() {}
  }

  class Order {}
  class Validation {
    transform = throwing(new BadRequestException(['id must be a number', 'name is missing']));
  }

  class Tasks {
    @Task('paid') @SetMetadata('plan', 'pro') @UseGuards(PlanGuard) paid() {
      return 'served';
    }

    @Task('unauthorized') @UseGuards({ canActivate: throwing(new UnauthorizedException('No token')) }) unauthorized() {}
    @Task('rpcRefusal') @UseGuards({ canActivate: throwing(new RpcException('No token')) }) rpcRefusal() {}
    @Task('brokenGuard') @UseGuards({ canActivate: throwing(new Error('down')) }) brokenGuard() {}
    @Task('busyGuard') @UseGuards({ canActivate: throwing(new ServiceUnavailableException('down')) }) busyGuard() {}
    @Task('invalid') @UsePipes(Validation) invalid(_: Order) {}

    @Task('integers') @UsePipes(ParseIntPipe) integers(...numbers: number[]) {
      return numbers;
    }

    @Task('defaulted') @UsePipes(new DefaultValuePipe(7)) defaulted(value: number) {
      return value;
    }

    @Task('typed') @UsePipes({ transform: (_, { type, metatype }) => `${type} ${metatype?.name}` }) typed(
      order: Order,
      count: number,
    ) {
      return [order, count];
    }

    @Task('patientPipe')
    @UsePipes({ transform: (value) => (order.push('pipe') === 1 ? throwing(new RetryAfterError(1))() : value) })
    patientPipe(value: number) {
      return value;
    }

    @Task('inspected')
    @UseGuards({ canActivate: (seen) => Boolean((context = seen)) })
    inspected() {}

    @Task('wrapped') @UseInterceptors(wrap('a'), wrap('b')) async wrapped() {
      return of('first', 'last');
    }

    @Task('failing', { maxRetries: 1 }) @UseInterceptors(wrap('a')) failing() {
      throw new RangeError('Too far.');
    }

    @Task('recovered')
    @UseInterceptors({ intercept: async (_, next) => next.handle().pipe(catchError(() => of('fallback'))) })
    recovered() {
      throw new Error('down');
    }

    @Task('stored')
    @UseInterceptors({ intercept: (_, next) => local.run('in store', () => next.handle()) })
    stored() {
      return [local.getStore(), currentJob().attempt];
    }

    @Task('cleansUp') @UseInterceptors(wrap('a')) async cleansUp() {
      const { signal } = currentJob();
      order.push('started');
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
      await sleep(100);
      order.push('cleaned up');
      throw signal.reason;
    }

    @Task('afterwards') afterwards() {
      order.push('always');
    }
  }

  const shared = sharedApp({
    providers: [Ordered, Tasks, Tenant, Tenanted, Overriding, { provide: 'made', useFactory: () => new Made() }],
  });

  beforeEach(() => void order.splice(0));

  it("run in Nest's order", async () => {
    await shared.run('ordered', 1);
    expect(order).toEqual([
      'class guard',
      'method guard',
      'class interceptor',
      'method interceptor',
      'class pipe',
      'method pipe',
      'handler',
    ]);
  });

  it('see an execution context that describes the attempt', async () => {
    const { runId } = await shared.run('inspected', 'a', 'b');
    expect(context.getType()).toBe('flexiq');
    expect(context.getClass()).toBe(Tasks);
    expect(context.getHandler().name).toBe('inspected');
    expect(context.getArgs()).toEqual(['a', 'b']);
    expect(context.switchToRpc().getData()).toBe('a');
    expect(context.switchToRpc().getContext().runId).toBe(runId);
    expect(context.switchToHttp().getRequest().runId).toBe(runId);
  });

  it('share the request scope of their task', async () => {
    const runs = await Promise.all(['a', 'b', 'c'].map((tenant) => shared.run('tenanted', tenant)));
    expect(runs.map(({ result }) => result)).toEqual(['a', 'b', 'c']);
  });

  it('keep their own scope on a class that a factory provides', async () => {
    expect([(await shared.run('madeCounting')).result, (await shared.run('madeCounting')).result]).toEqual([1, 2]);
    for (const run of [await shared.run('madeScoped'), await shared.run('madeScoped')]) {
      expect(run.result).toBe(run.runId);
    }
  });

  describe('a guard', () => {
    it('is injected, and reads metadata', async () => {
      expect((await shared.run('paid', 'pro')).result).toBe('served');
    });

    it.each([
      ['paid', 'PlanGuard refused the job.'],
      ['unauthorized', 'refused the job: No token'],
      ['rpcRefusal', 'refused the job: No token'],
      ['overridden', 'refused the job.'],
    ])('that refuses fails the node with no retry: %s', async (task, message) => {
      const run = await shared.run(task, 'free');
      expect(run).toMatchObject({ state: 'failed', attempts: 1, error: { message: expect.stringContaining(message) } });
    });

    it.each(['brokenGuard', 'busyGuard'])('that breaks is tried again: %s', async (task) => {
      expect(await shared.run(task)).toMatchObject({ state: 'failed', attempts: 4, error: { message: 'down' } });
    });
  });

  describe('a pipe', () => {
    it('transforms every argument, and leaves rest parameters as many as they were', async () => {
      expect((await shared.run('integers', '1', '2', '3')).result).toEqual([1, 2, 3]);
      expect((await shared.run('integers')).result).toEqual([]);
    });

    it('sees a missing argument', async () => {
      expect((await shared.run('defaulted')).result).toBe(7);
    });

    it('is told the declared types', async () => {
      expect((await shared.run('typed', {}, 1)).result).toEqual(['body Order', 'body Number']);
    });

    it('that fails says why, with no retry', async () => {
      expect(await shared.run('invalid', {})).toMatchObject({
        state: 'failed',
        attempts: 1,
        error: { message: 'Validation rejected argument 1: id must be a number; name is missing' },
      });
    });

    it('may ask for another try', async () => {
      expect(await shared.run('patientPipe', 1)).toMatchObject({ state: 'completed', result: 1 });
    });
  });

  describe('an interceptor', () => {
    it('wraps the result, the first outermost', async () => {
      expect((await shared.run('wrapped')).result).toBe('a(b(last))');
    });

    it("passes on the handler's own error", async () => {
      const error = { name: 'RangeError', message: 'Too far.' };
      expect(await shared.run('failing')).toMatchObject({ state: 'failed', attempts: 2, error });
    });

    it('may recover from it', async () => {
      expect((await shared.run('recovered')).result).toBe('fallback');
    });

    it('hands its async context to the handler', async () => {
      expect((await shared.run('stored')).result).toEqual(['in store', 1]);
    });

    it('does not hide that an aborted handler is still running', async () => {
      const handle = await shared.queue.workflows
        .define('cancelled')
        .step('work', 'cleansUp')
        .step('last', 'afterwards', { after: 'work', condition: 'always' })
        .submit();
      await until(() => order.length > 0);
      await handle.cancel();
      await handle.wait();
      expect(order).toEqual(['started', 'cleaned up', 'always']);
    });
  });
});

describe('the interceptors option', () => {
  @Injectable()
  class Provided {
    constructor(@Inject('label') private readonly label: string) {}
    intercept = (context, next) => wrap(this.label).intercept(context, next);
  }

  @Injectable()
  class Unprovided {
    constructor(@Inject(REQUEST) private readonly job: Job) {}
    intercept = (context, next) =>
      wrap(this.job === currentJob() ? context.getType() : 'stale').intercept(context, next);
  }

  class Tasks {
    @Task('decorated') @UseInterceptors(wrap('own')) task() {
      return 'result';
    }
  }

  const shared = sharedApp(
    { providers: [Tasks, Provided, { provide: 'label', useValue: 'provided' }] },
    { interceptors: [wrap('instance'), Provided, Unprovided] },
  );

  it("goes around a task's own interceptors", async () => {
    expect((await shared.run('decorated')).result).toBe('instance(provided(flexiq(own(result))))');
  });

  it('goes around a function', async () => {
    shared.queue.task('function', (...words: string[]) => words.join(' '));
    expect((await shared.run('function', 'a', 'b')).result).toBe('instance(provided(flexiq(a b)))');
  });

  it('does not hide a handler that is no function', () => {
    expect(() => shared.queue.task('nothing', undefined as any)).toThrow(/function/);
  });
});

describe("the app's global enhancers", () => {
  @Catch()
  class Swallowing {
    async catch() {}
  }

  class Tasks {
    @Task('echo') echo(value: unknown) {
      return value;
    }

    @Task('guardedEcho') @UseGuards({ canActivate: () => true }) guardedEcho(value: unknown) {
      return value;
    }

    @Task('fails') @UseGuards({ canActivate: () => true }) fails() {
      throw new Error('down');
    }
  }

  const shared = sharedApp({
    providers: [
      Tasks,
      { provide: APP_GUARD, useValue: { canActivate: () => false } },
      { provide: APP_INTERCEPTOR, useValue: wrap('response') },
      { provide: APP_PIPE, useValue: { transform: () => 'piped' } },
      { provide: APP_FILTER, useClass: Swallowing },
    ],
  });

  it.each(['echo', 'guardedEcho'])('touch neither arguments nor result: %s', async (task) => {
    expect((await shared.run(task, [1, 2])).result).toEqual([1, 2]);
  });

  it('do not swallow a failure', async () => {
    expect(await shared.run('fails')).toMatchObject({ state: 'failed', error: { message: 'down' } });
  });
});

import { DataSource } from 'typeorm';
import { checkListOptions, checkNodesOptions, checkSubmitOptions, checkWaitOptions } from '../src/client/options.js';
import { resolveSettings } from '../src/engine/options.js';
import { checkTask } from '../src/workflow/options.js';

const broker = { url: 'amqp://user:hunter2@rabbit' };
const database = { url: 'postgres://user:hunter2@pg/app' };

function refusal(check: () => unknown): string {
  try {
    check();
  } catch (error: any) {
    expect(error.code).toMatch(/^INVALID_/);
    return error.message;
  }
  throw new Error('It was accepted.');
}

describe('module options', () => {
  const { NODE_ENV } = process.env;
  afterEach(() => void (process.env.NODE_ENV = NODE_ENV));

  it('has a default for everything, and takes undefined as not set', () => {
    const defaults = {
      storage: { kind: 'embedded', directory: '.flexiq' },
      namespace: 'flexiq',
      worker: { shutdownGraceMs: 25_000 },
      tracker: true,
      autoStart: true,
      tasks: {},
      interceptors: [],
      leaseMs: 30_000,
      migrations: 'run',
      retention: {},
      limits: { maxItems: 1_000_000, maxValueBytes: 128 * 2 ** 20, maxSteps: 1_000, maxDepth: 16 },
    };
    expect(resolveSettings(undefined)).toEqual(defaults);
    expect(resolveSettings({ leaseMs: undefined, worker: {}, limits: { maxItems: undefined } })).toEqual(defaults);
  });

  it('reads numbers and booleans from the strings that ConfigService gives', () => {
    const settings = resolveSettings({
      broker: { url: [' amqp://a\n', 'amqps://b'] },
      database: { host: 'pg', port: '5433', ssl: 'true', poolSize: ' 4 ' },
      worker: { queues: { mail: { concurrency: '3', rateLimit: { max: '5', perMs: '1000' } }, pdf: {} } },
      tracker: 'False',
      tasks: { send: { maxRetries: '0', backoff: { initialMs: '10' } } },
      retention: { failedMs: '7776000000' },
    });
    expect(settings).toMatchObject({
      storage: {
        kind: 'servers',
        broker: { urls: ['amqp://a', 'amqps://b'] },
        database: { host: 'pg', port: 5433, ssl: true, poolSize: 4 },
      },
      worker: { queues: { mail: { concurrency: 3, rateLimit: { max: 5, perMs: 1000 } }, pdf: { concurrency: 10 } } },
      tracker: false,
      tasks: { send: { maxRetries: 0, backoff: { initialMs: 10 } } },
      retention: { failedMs: 7_776_000_000 },
    });
    expect(resolveSettings({ worker: 'false' }).worker).toBe(false);
  });

  it('takes the URL of a Unix socket', () => {
    const url = 'postgresql://app@/app?host=/var/run/postgresql';
    expect(resolveSettings({ broker, database: { url } }).storage).toMatchObject({ database: { url } });
  });

  it('treats names that objects inherit like any others', () => {
    const { tasks } = resolveSettings({ tasks: JSON.parse('{"constructor":{"maxRetries":1},"__proto__":{}}') });
    expect(Object.keys(tasks)).toEqual(['constructor', '__proto__']);
    expect('toString' in tasks).toBe(false);
  });

  it('runs embedded in production only when asked to', () => {
    process.env.NODE_ENV = 'production';
    expect(refusal(() => resolveSettings({ broker: undefined, database: undefined }))).toContain('NODE_ENV');
    expect(resolveSettings({ embedded: {} }).storage.kind).toBe('embedded');
  });

  it('does not check servers that a given storage replaces', () => {
    expect(resolveSettings({ broker: { url: undefined } }, { kind: 'memory' }).storage).toEqual({ kind: 'memory' });
  });

  it.each<[any, string]>([
    [{ broker }, 'got "broker" but no "database". Add database: { url }'],
    [{ database }, 'got "database" but no "broker"'],
    [{ broker, database, embedded: {} }, 'both "embedded" and "broker"'],
    [{ broker: { url: undefined }, database }, '"broker.url" of FlexiqModule is missing. It must be a URL like'],
    [{ broker: { url: [] }, database }, '"broker.url" of FlexiqModule is an empty array'],
    [{ broker, database: { url: '' } }, '"database.url" of FlexiqModule is empty'],
    [{ broker, database: { url: undefined } }, 'check that the variable is set'],
    [{ broker: null, database: null }, '"broker" of FlexiqModule is null'],
    [{ broker: database, database: broker }, 'is "postgres://...". It must be a URL like "amqp://'],
    [{ broker: broker.url, database }, 'It must be an object of options (url, socketOptions)'],
    [{ broker: { url: 'user:hunter2@rabbit' }, database }, 'is a string. It must be a URL'],
    [{ broker: { url: `${broker.url},amqp://b` }, database }, 'A cluster of brokers is an array'],
    [{ broker, database: { url: 'postgres://user:hunter2#@pg' } }, 'percent-encoded'],
    [{ broker, database: { host: 'pg', password: 20_002 } }, '"database.password" of FlexiqModule is a number'],
    [{ broker, database: { host: 'pg', user: 'app' } }, 'Did you mean "username"?'],
    [{ broker, database: { ...database, synchronize: true } }, 'the module has its own DataSource'],
    [{ broker, database: { ...database, schema: 'jobs' } }, 'the "namespace" option names the schema'],
    [{ brokers: broker }, 'Unknown option "brokers" of FlexiqModule. Did you mean "broker"?'],
    [{ worker: { concurrency: 5 } }, '"worker.concurrency" of FlexiqModule. The options are queues, shutdownGraceMs.'],
    [{ worker: { queues: ['mail'] } }, 'is an array. It must be an object with a key for each name'],
    [{ worker: { queues: {} } }, 'set worker: false'],
    [{ worker: { queues: { a: { concurrency: 0 } } } }, '"worker.queues.a.concurrency" of FlexiqModule is 0'],
    [{ worker: { queues: { a: { rateLimit: { max: 1 } } } } }, 'rateLimit.perMs" of FlexiqModule is missing'],
    [{ worker: { queues: { ['é'.repeat(91)]: {} } } }, '1 to 180 bytes'],
    [{ tracker: 'no' }, 'is "no". It must be true or false'],
    [{ leaseMs: '' }, 'is empty. It must be a number of milliseconds from 200'],
    [{ leaseMs: '30s' }, 'is "30s"'],
    [{ migrations: true }, 'one of "run", "check"'],
    [{ interceptors: {} }, 'It must be an array'],
    [{ namespace: 'a.b' }, 'none of .'],
    [{ namespace: 'é'.repeat(32) }, '1 to 63 bytes'],
    ...['pg_jobs', 'amq', 'public'].map((namespace): any => [{ namespace }, 'a name of its own']),
    [database.url, 'The options of FlexiqModule are "postgres://..."'],
    [Promise.resolve({}), 'are a promise'],
  ])('refuses wrong options without showing a password (%#)', (options, expected) => {
    const message = refusal(() => resolveSettings(options));
    expect(message).toContain(expected);
    expect(message).not.toMatch(/hunter2|20002/);
  });
});

describe('task options', () => {
  it('gives only what is set, so that it can be laid over other options', () => {
    expect(checkTask('größe 📦', undefined)).toStrictEqual({});
    expect(checkTask('a', { queue: undefined, timeoutMs: 0.2, backoff: { maxMs: undefined } })).toStrictEqual({
      timeoutMs: 1,
      backoff: {},
    });
  });

  it.each([
    ['', {}, 'The name of a task is empty'],
    [() => 1, {}, 'The name of a task is a function'],
    ['a\u001b[2J\u009b', {}, '"a\\u001b[2J\\u009b". It must be a name with no control characters'],
    ['\ud800', {}, 'lone surrogates'],
    ['a', { retries: 1 }, 'Unknown option "retries" on task "a". Did you mean "maxRetries"?'],
    ['a', { timeout: 1 }, 'Did you mean "timeoutMs"?'],
    ['a', { maxRetries: 1.5 }, 'is 1.5. It must be a whole number'],
    ['a', { timeoutMs: 2 ** 31 }, 'from 0 to 2147483647'],
    ['a', { timeoutMs: NaN }, 'is NaN'],
    ['a', { backoff: { initialMs: 2, maxMs: 1 } }, 'initialMs is at most its maxMs'],
  ])('refuses %j with %j', (name, options, expected) => {
    expect(refusal(() => checkTask(name, options))).toContain(expected);
  });
});

describe('client options', () => {
  const dataSource = new DataSource({ type: 'postgres' });

  it('passes input, manager and signal on as they are', () => {
    const { manager } = dataSource;
    const input = [new Date()];
    const signal = AbortSignal.abort();
    expect(checkSubmitOptions({ input }).input).toBe(input);
    expect(checkSubmitOptions({ manager }).manager).toBe(manager);
    expect(checkWaitOptions({ signal }).signal).toBe(signal);
  });

  it('takes a number as the same idempotency key as its digits', () => {
    expect(checkSubmitOptions({ idempotencyKey: 0 })).toStrictEqual({ idempotencyKey: '0' });
    expect(checkListOptions({ idempotencyKey: 42n })).toStrictEqual({ idempotencyKey: '42', limit: 50 });
  });

  it.each<[(options: unknown) => unknown, unknown, string]>([
    [checkSubmitOptions, { folder: '.' }, 'The options are input,'],
    [checkSubmitOptions, ['a', 'b'], 'The options of submit() are an array'],
    [checkSubmitOptions, { idempotencyKey: '' }, 'is empty'],
    [checkSubmitOptions, { idempotencyKey: NaN }, 'is NaN'],
    [checkSubmitOptions, { manager: dataSource }, 'a TypeORM EntityManager'],
    [checkSubmitOptions, { delayMs: 1e20 }, 'a number of milliseconds'],
    [checkSubmitOptions, { priority: 2 ** 31 }, 'from -2147483648 to 2147483647'],
    [checkWaitOptions, { signal: new AbortController() }, 'an AbortSignal'],
    [checkWaitOptions, 5_000, 'The options of wait() are 5000'],
    [checkNodesOptions, { status: 'done' }, 'one of "pending"'],
    [checkListOptions, { limit: 1_001 }, 'from 1 to 1000'],
    [checkListOptions, { before: 'yesterday' }, 'the id of a run'],
  ])('refuses wrong options (%#)', (check, options, expected) => {
    expect(refusal(() => check(options))).toContain(expected);
  });
});

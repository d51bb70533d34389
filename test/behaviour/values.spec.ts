import { currentJob } from 'nestjs-flexiq';
import { allArguments, drain, echo, fail, finish, fulfilled, nodeOf, range, resultOf, statuses } from './probes.js';
import { describeEverywhere } from './set-ups.js';

const AWKWARD_TEXT = 'nul \0 lone \ud800 and \udfff, tab \t line \n\u2028 quote " \' slash \\u0000 😀 {a,b}';
/** Past what a message carries, so that it travels by reference. */
const PADDING = AWKWARD_TEXT.repeat(6_000);

const KINDS: unknown[] = [
  [null, undefined, true, false, 0, -0, 0.1, 1e308, NaN, Infinity, -Infinity, -(2n ** 80n)],
  ['', 'NULL', 'undefined', '!', '@', '#', '[', '$', AWKWARD_TEXT],
  [new Date(1_700_000_000_123), Buffer.from([0, 9, 255]), Buffer.alloc(0), [], {}, [undefined], [[[]]]],
  new Map<unknown, unknown>([
    [{ key: 1n }, new Set([new Date(0), undefined])],
    [NaN, Buffer.from('x')],
  ]),
  { [AWKWARD_TEXT]: { absent: undefined }, z: 1, a: 2 },
  { $: 'Date', status: 'rejected', type: 'Buffer', data: [1] },
  JSON.parse('{"__proto__": {"polluted": true}}'),
].flat();

describeEverywhere('a value', {}, (app) => {
  const { task, define } = app;

  it.each([
    ['small', KINDS],
    ['in a large list', [...KINDS, PADDING]],
    ['large', [PADDING, Buffer.from(PADDING), new Map([[PADDING, KINDS]])]],
  ])('comes out as it went in, in every position: %s', async (_, values) => {
    const same = task(echo);
    const { handle, run } = await finish(
      define()
        .step('list', same)
        .step(
          'fixed',
          task((_input, ...args) => args),
          { args: values },
        )
        .step(
          'input',
          task(() => currentJob().input()),
          { after: 'list' },
        )
        .fanOut('ofInput', { task: same })
        .fanOut('each', { after: 'list', task: same })
        .fanOut('batches', { after: 'each', task: same, batchSize: 2 })
        .fanOut('tolerant', { after: 'list', task: same, toleratedFailures: 1 })
        .fanOut('runs', { after: 'list', workflow: define().step('only', same) })
        .fanIn('streamed', { after: 'batches', task: task(drain), stream: true })
        .step(
          'settled',
          task(({ value }) => value),
          { after: 'each', condition: 'always' },
        )
        .fanIn('collect', { after: 'each', task: same })
        .submit({ input: values }),
    );

    expect(run.error).toBeUndefined();
    expect(run.result).toStrictEqual(values);
    for (const name of ['list', 'fixed', 'input', 'ofInput', 'each', 'batches', 'runs', 'streamed', 'settled']) {
      expect({ [name]: await handle.result(name) }).toStrictEqual({ [name]: values });
    }
    expect(await handle.result('tolerant')).toStrictEqual(values.map(fulfilled));
    for (const [index, value] of values.entries()) {
      expect(await handle.args(`each[${index}]`)).toStrictEqual([value]);
      expect(await handle.result(`each[${index}]`)).toStrictEqual(value);
    }
  });

  it("of any kind can be a run's whole input and result", async () => {
    const workflow = define().step('first', task(echo)).step('second', task(echo), { after: 'first' });
    const values = [...KINDS, PADDING];

    expect(await Promise.all(values.map((input) => resultOf(workflow.submit({ input }))))).toStrictEqual(values);
  });

  it('keeps the order of its keys', async () => {
    const result = await resultOf(app.queue.enqueue(task(echo), [{ zebra: 1, a: 2, mid: 3 }]));

    expect(Object.keys(result)).toEqual(['zebra', 'a', 'mid']);
  });

  it('is gathered from many small results that are large together', async () => {
    const workflow = define()
      .fanOut('each', { task: task((item) => `${item}`.padEnd(5_000, 'ü')) })
      .fanIn('collect', {
        after: 'each',
        task: task((results) => results.map((text) => [parseInt(text), text.length])),
      });

    expect(await resultOf(workflow.submit({ input: range(1_000) }))).toEqual(range(1_000).map((item) => [item, 5_000]));
  });

  it('of any kind reaches a fan-in of many pages, ahead of its fixed arguments', async () => {
    const resultAt = (index) => (index % 2 ? 'x'.repeat(100_000) : KINDS[(index / 2) % KINDS.length]);
    let received;
    const workflow = define()
      .fanOut('each', { task: task(resultAt) })
      .fanIn('collect', { after: 'each', task: task((...args) => void (received = args)), args: ['fixed'] });

    const { handle } = await finish(workflow.submit({ input: range(200) }));
    expect(received).toEqual([range(200).map(resultAt), 'fixed']);
    expect(await handle.args('collect')).toEqual(received);
  });

  it("may be larger than the broker's largest message", async () => {
    const workflow = define()
      .step(
        'make',
        task(() => 'x'.repeat(17 * 2 ** 20)),
      )
      .step(
        'measure',
        task((text) => text.length),
        { after: 'make' },
      );

    expect(await resultOf(workflow.submit())).toBe(17 * 2 ** 20);
  });

  it('of a class arrives as plain data, through toJSON where there is one', async () => {
    class Money {
      cents = 150;
      toJSON = () => '1.50';
    }
    class Invoice {
      issued = new Date(5);
      total = new Money();
      pay() {}
    }

    const workflow = define()
      .step(
        'load',
        task(() => new Invoice()),
      )
      .step('use', task(allArguments), { after: 'load', args: [new URL('https://example.com/a')] });

    expect(await resultOf(workflow.submit())).toStrictEqual([
      { issued: new Date(5), total: '1.50' },
      'https://example.com/a',
    ]);
  });

  it('with NUL and lone surrogates survives in an error', async () => {
    const error = Object.assign(new Error(AWKWARD_TEXT), { name: AWKWARD_TEXT });
    const thrower = task(() => Promise.reject(error), { maxRetries: 0 });

    const { handle, run } = await finish(
      define()
        .fanOut('tolerant', { task: thrower, toleratedFailures: 1 })
        .fanOut('runs', { workflow: define().step('inner', thrower) })
        .step('alert', task(echo), { after: 'runs', condition: 'on_failure' })
        .submit({ input: [1] }),
    );

    const expected = { name: AWKWARD_TEXT, message: AWKWARD_TEXT };
    expect(run.error).toMatchObject(expected);
    expect((await nodeOf(handle, 'tolerant[0]')).error).toMatchObject(expected);
    expect(await handle.result('tolerant')).toMatchObject([{ reason: expected }]);
    expect(await handle.result('alert')).toMatchObject({ reason: expected });
  });

  it('in a huge error is cut short', async () => {
    const { run } = await finish(app.queue.enqueue(task(() => fail(`start ${'x'.repeat(20_000_000)}`))));

    expect(run.error!.message).toMatch(/^start x{100,10000}\W*$/);
  });

  describe('that cannot be stored', () => {
    const circular: any = { rows: [{}] };
    circular.rows[0].owner = circular;
    const UNSTORABLE = [
      ['a cycle', circular, /rows\[0\]\.owner/],
      ['a function', () => {}, /function/],
      ['a symbol', { id: Symbol('id') }, /symbol/i],
      ['a promise that was not awaited', [Promise.resolve(1)], /promise/i],
      ['a toJSON that throws', { toJSON: () => fail('not today') }, /not today/],
    ] as const;

    it.each(UNSTORABLE)('fails its node with no retry, and no other: %s', async (_, value, message) => {
      const produce = task((item) => (item === 1 ? value : item));

      const { handle } = await finish(
        define()
          .fanOut('each', { task: produce, toleratedFailures: 1 })
          .submit({ input: range(3) }),
      );

      expect(await handle.nodes({ status: 'failed' })).toMatchObject([
        { nodeName: 'each[1]', attempts: 1, error: { message: expect.stringMatching(message) } },
      ]);
      expect(await handle.result()).toMatchObject([fulfilled(0), { status: 'rejected' }, fulfilled(2)]);
    });

    it.each(UNSTORABLE)('is refused as input or argument: %s', async (_, value, message) => {
      const name = task(echo);
      const refusal = { code: 'UNSTORABLE_VALUE', message: expect.stringMatching(message) };

      await expect(define(name).step('only', name).submit({ input: value })).rejects.toMatchObject(refusal);
      await expect(app.queue.enqueue(name, [value])).rejects.toMatchObject(refusal);
      expect(await app.queue.workflows.list({ name })).toEqual([]);
    });
  });

  describe('that is not an array', () => {
    it.each([
      ['undefined', undefined],
      ['null', null],
      ['a string', '[1, 2]'],
      ['a number', 3],
      ['an object', { length: 1, 0: 'a' }],
      ['a Set', new Set([1])],
      ['a Buffer', Buffer.from('ab')],
      ['a Map', new Map([[1, PADDING]])],
    ])('fails the fan-out that it should feed, which says that it was %s', async (kind, value) => {
      const { handle, run } = await finish(
        define()
          .step(
            'list',
            task(() => value),
          )
          .fanOut('each', { after: 'list', task: task(echo) })
          .fanIn('collect', { after: 'each', task: task(echo) })
          .submit(),
      );

      const message = expect.stringContaining(`the result of "list" is ${kind}`);
      expect(run).toMatchObject({ state: 'failed', error: { nodeName: 'each', message } });
      expect(await statuses(handle)).toEqual({ list: 'completed', each: 'failed', collect: 'skipped' });
    });

    it('fails a fan-out of the input', async () => {
      const { run } = await finish(
        define()
          .fanOut('each', { task: task(echo) })
          .submit(),
      );

      expect(run.error!.message).toContain("the run's input is undefined");
    });
  });
});

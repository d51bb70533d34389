import { currentJob } from 'nestjs-flexiq';
import { allArguments, echo, eventually, finish, Gate, nodeOf, range, resultOf, statuses, sum } from './probes.js';
import { describeEverywhere } from './set-ups.js';

describeEverywhere('a workflow', {}, (app) => {
  const { task, define } = app;

  const batch = () =>
    define('batch')
      .step('list', task(echo))
      .fanOut('process', { after: 'list', task: task((file) => file.length), itemsFrom: 'list' })
      .fanIn('collect', { after: 'process', task: task(sum) });

  describe('with a fan-out', () => {
    it('runs a child for each item, and collects their results', async () => {
      const { handle, run } = await finish(batch().submit({ input: ['a.csv', 'bb.csv', 'ccc.csv'] }));

      expect(run).toEqual({
        runId: handle.runId,
        name: 'batch',
        state: 'completed',
        result: 18,
        progress: { total: 6, completed: 6, failed: 0 },
        createdAt: expect.any(Date),
        completedAt: expect.any(Date),
      });
      const times = { startedAt: expect.any(Date), completedAt: expect.any(Date) };
      const done = { status: 'completed', attempts: 1, progress: 1, queue: 'default', priority: 0, ...times };
      expect(await handle.nodes()).toEqual([
        { ...done, nodeName: 'list' },
        { ...done, nodeName: 'process', fanOutCount: 3, attempts: 0 },
        { ...done, nodeName: 'process[0]', index: 0 },
        { ...done, nodeName: 'process[1]', index: 1 },
        { ...done, nodeName: 'process[2]', index: 2 },
        { ...done, nodeName: 'collect' },
      ]);
      expect(await handle.args('process[1]')).toEqual(['bb.csv']);
      expect(await handle.result('process[1]')).toBe(6);
      expect(await handle.result('process')).toEqual([5, 6, 7]);
      expect(await handle.args('collect')).toEqual([[5, 6, 7]]);
      expect(await handle.result()).toBe(18);
    });

    it('takes its width from the run, so one definition serves 3 items and 3,000', async () => {
      const workflow = batch();
      for (const width of [3, 3_000]) {
        const { handle, run } = await finish(workflow.submit({ input: Array(width).fill('ab') }));
        expect(run.result).toBe(2 * width);
        expect(await nodeOf(handle, 'process')).toMatchObject({ fanOutCount: width });
      }
    });

    it('calls each child once and the fan-in once', async () => {
      const calls: number[] = [];
      const collected: number[][] = [];
      const workflow = define()
        .fanOut('each', { task: task((item) => (calls.push(item), item)) })
        .fanIn('collect', { after: 'each', task: task((results) => collected.push(results)) });

      await resultOf(workflow.submit({ input: range(2_000) }));

      expect(calls.toSorted((a, b) => a - b)).toEqual(range(2_000));
      expect(collected).toEqual([range(2_000)]);
    });

    it('runs children side by side, and keeps item order when they end in reverse', async () => {
      const gates = range(4).map(() => new Gate());
      const handle = await define()
        .fanOut('each', { task: task((item) => gates[item]!.pass(item * 10)) })
        .fanIn('collect', { after: 'each', task: task(allArguments) })
        .submit({ input: range(4) });

      for (const gate of gates) await gate.reachedBy(1);
      for (const index of [3, 2, 1, 0]) {
        expect((await nodeOf(handle, 'collect')).status).toBe('pending');
        gates[index]!.open();
        await eventually(() => handle.result(`each[${index}]`), index * 10);
      }

      expect((await handle.wait()).result).toEqual([[0, 10, 20, 30]]);
    });

    it('passes an item as one argument, even when it is an array or a duplicate', async () => {
      const workflow = define().fanOut('each', { task: task(allArguments) });

      expect(await resultOf(workflow.submit({ input: [[1, 2], [1, 2], [], undefined] }))).toEqual([
        [[1, 2]],
        [[1, 2]],
        [[]],
        [undefined],
      ]);
    });

    it('completes at once on no items, and gives the fan-in an empty array', async () => {
      const { handle, run } = await finish(batch().submit({ input: [] }));

      expect(run).toMatchObject({ state: 'completed', result: 0, progress: { total: 3, completed: 3, failed: 0 } });
      expect(await nodeOf(handle, 'process')).toMatchObject({ status: 'completed', fanOutCount: 0, progress: 1 });
      expect(await handle.args('collect')).toEqual([[]]);
    });

    it('has ended by the time of submit when an empty fan-out is all there is', async () => {
      const handle = await define().fanOut('each', { task: 'nobody has it' }).submit({ input: [] });

      expect(await handle.wait()).toMatchObject({ state: 'completed', result: [] });
    });

    it("gives the fan-in's result to the step after it", async () => {
      const notify = task((total) => `Processed ${total} bytes`);
      const workflow = batch().step('notify', notify, { after: 'collect' });

      expect(await resultOf(workflow.submit({ input: ['a.csv'] }))).toBe('Processed 5 bytes');
    });

    it('takes items from its sole predecessor, or from the ancestor that itemsFrom names', async () => {
      const { handle } = await finish(
        define()
          .step('far', task(echo), { args: [['far']] })
          .step(
            'near',
            task(() => ['near']),
            { after: 'far' },
          )
          .step(
            'aside',
            task(() => ['aside']),
          )
          .fanOut('sole', { after: 'near', task: task(allArguments) })
          .fanOut('ancestor', { after: 'near', itemsFrom: 'far', task: task(allArguments) })
          .fanOut('several', { after: ['near', 'aside'], itemsFrom: 'aside', task: task(allArguments) })
          .submit(),
      );

      expect(await handle.result('sole')).toEqual([['near']]);
      expect(await handle.result('ancestor')).toEqual([['far']]);
      expect(await handle.result('several')).toEqual([['aside']]);
    });

    it('can feed another fan-out, several fan-ins and a plain step', async () => {
      const workflow = define()
        .fanOut('double', { task: task((item) => item * 2) })
        .fanOut('increment', { after: 'double', task: task((item) => item + 1) })
        .fanIn('total', { after: 'increment', task: task(sum) })
        .fanIn('count', { after: 'increment', task: task((results) => results.length) })
        .step('report', task(allArguments), { after: ['count', 'double', 'total'] });

      expect(await resultOf(workflow.submit({ input: [1, 2, 3] }))).toEqual([3, [2, 4, 6], 15]);
    });
  });

  describe('as a graph', () => {
    it('joins branches, with results in the order of "after", whatever the order of declaration', async () => {
      const slow = new Gate();
      const handle = await define()
        .step('join', task(allArguments), { after: ['right', 'left'] })
        .step(
          'left',
          task((n) => n + 1),
          { after: 'top' },
        )
        .step(
          'right',
          task((n) => slow.pass(n + 2)),
          { after: 'top' },
        )
        .step('top', task(echo))
        .submit({ input: 10 });

      await eventually(() => handle.result('left'), 11);
      expect(await statuses(handle)).toMatchObject({ join: 'pending' });
      expect(await handle.args('join')).toBeUndefined();
      slow.open();

      expect((await handle.wait()).result).toBe(10);
      expect(await handle.result('join')).toEqual([12, 11]);
      expect(Object.keys(await statuses(handle))).toEqual(['join', 'left', 'right', 'top']);
    });

    it('gives the input to every first step, and no argument when there is none', async () => {
      const workflow = define()
        .step('a', task(allArguments))
        .step('b', task(allArguments), { after: [] })
        .step('both', task(allArguments), { after: ['a', 'b'] });

      expect(await resultOf(workflow.submit())).toEqual([[], []]);
      for (const input of [null, 0, '', false]) {
        expect(await resultOf(workflow.submit({ input }))).toEqual([[input], [input]]);
      }
    });

    it('passes fixed arguments last, on every kind of step', async () => {
      const { handle } = await finish(
        define()
          .step(
            'list',
            task((input, extra) => [input, extra]),
            { args: ['b'] },
          )
          .fanOut('each', { after: 'list', task: task((...args) => args.join('')), args: [1, 2] })
          .fanIn('collect', { after: 'each', task: task(allArguments), args: [undefined, 'z'] })
          .submit({ input: 'a' }),
      );

      expect(await handle.result()).toEqual([['a12', 'b12'], undefined, 'z']);
      expect(await handle.args('each[1]')).toEqual(['b', 1, 2]);
    });

    it('gives each call its own copy of the arguments and of the input', async () => {
      const spoil = task(async (item, shared) => {
        const input = (await currentJob().input()) as number[];
        return [shared.push(item), input.push(item)];
      });
      const workflow = define().fanOut('each', { task: spoil, args: [[]] });

      expect(await resultOf(workflow.submit({ input: range(200) }))).toEqual(Array(200).fill([1, 201]));
    });

    it('submits a copy of the builder and of the input', async () => {
      const input = [1];
      const builder = define().step('first', task(echo));

      const first = builder.submit({ input });
      input.push(2);
      expect(builder.step('second', task(sum), { after: 'first' })).toBe(builder);

      expect(await resultOf(first)).toEqual([1]);
      expect(await resultOf(builder.submit({ input }))).toBe(3);
    });

    it('runs a long chain and a wide join', async () => {
      const increment = task((count = 0) => count + 1);
      const names = range(40).map((index) => `step ${index}`);
      const workflow = define();
      for (const [index, name] of names.entries()) workflow.step(name, increment, { after: names[index - 1] });
      workflow.step('join', task(allArguments), { after: names });

      expect(await resultOf(workflow.submit())).toEqual(range(40).map((index) => index + 1));
    });

    it('keeps names as text', async () => {
      const name = `'; DROP TABLE runs; -- "ü" 😀 \\ %_ $1 {a,b}`;
      app.queue.task(name, echo);

      const { handle, run } = await finish(
        define(name)
          .fanOut(name, { task: name })
          .step('__proto__', name, { after: name })
          .submit({ input: [7] }),
      );

      expect(run).toMatchObject({ name, result: [7] });
      expect(await handle.result(`${name}[0]`)).toBe(7);
      expect(await handle.result('__proto__')).toEqual([7]);
      expect(await app.queue.workflows.list({ name })).toMatchObject([{ runId: run.runId }]);
    });

    it.each<[string, (builder: any) => any, RegExp]>([
      ['a duplicate name', (b) => b.step('a', 't').step('a', 't'), /two steps are named "a"/],
      ['an unknown name', (b) => b.step('list', 't').step('b', 't', { after: 'lsit' }), /"lsit".*"list"/],
      ['a cycle', (b) => b.step('a', 't', { after: 'b' }).step('b', 't', { after: 'a' }), /cycle/],
      ['a fan-in after a step', (b) => b.step('a', 't').fanIn('b', { after: 'a', task: 't' }), /exactly one fan-out/],
      [
        'several predecessors without itemsFrom',
        (b) =>
          b
            .step('a', 't')
            .step('b', 't')
            .fanOut('c', { after: ['a', 'b'], task: 't' }),
        /Set "itemsFrom"/,
      ],
      [
        'itemsFrom that is no ancestor',
        (b) => b.step('a', 't').fanOut('c', { itemsFrom: 'a', task: 't' }),
        /not an ancestor/,
      ],
    ])('refuses %s, and stores nothing', async (_, write, message) => {
      const name = app.unique('wrong');

      await expect(async () => write(define(name)).submit()).rejects.toMatchObject({
        code: 'INVALID_WORKFLOW',
        message: expect.stringMatching(message),
      });
      expect(await app.queue.workflows.list({ name })).toEqual([]);
    });
  });
});

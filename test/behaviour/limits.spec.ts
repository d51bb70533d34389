import { echo, finish, nodeOf, range, resultOf, statuses } from './probes.js';
import { describeEverywhere } from './set-ups.js';

const limits = { maxItems: 20, maxValueBytes: 10_000, maxSteps: 6, maxDepth: 2 };

describeEverywhere('a limit', { limits }, (app) => {
  const { task, define } = app;
  const exceeded = (pattern: RegExp) => ({ code: 'LIMIT_EXCEEDED', message: expect.stringMatching(pattern) });
  const bulky = () => define().fanOut('each', { task: task(() => 'x'.repeat(1_000)) });

  it('on items lets exactly that many through, and counts items rather than batches', async () => {
    const workflow = define()
      .step('list', task(range))
      .fanOut('each', { after: 'list', task: task(echo), batchSize: 10 });

    expect(await resultOf(workflow.submit({ input: 20 }))).toEqual(range(20));
    const { handle, run } = await finish(workflow.submit({ input: 21 }));

    expect(run.error).toMatchObject({
      nodeName: 'each',
      message: expect.stringMatching(/21 items.*20.*limits\.maxItems/),
    });
    expect(await statuses(handle)).toEqual({ list: 'completed', each: 'failed' });
  });

  it('on bytes fails the node of a larger result, with no retry', async () => {
    const repeat = task((text, count) => text.repeat(count));

    expect(await resultOf(app.queue.enqueue(repeat, ['x', 9_000]))).toHaveLength(9_000);
    const { handle, run } = await finish(app.queue.enqueue(repeat, ['€', 4_000]));

    expect(run.error!.message).toMatch(/10,?000.*limits\.maxValueBytes/);
    expect(await handle.nodes()).toMatchObject([{ status: 'failed', attempts: 1 }]);
  });

  it('on bytes refuses a larger input or argument', async () => {
    const name = task(echo);
    const input = 'x'.repeat(10_001);

    await expect(define(name).step('only', name).submit({ input })).rejects.toMatchObject(exceeded(/maxValueBytes/));
    await expect(app.queue.enqueue(name, [input])).rejects.toMatchObject(exceeded(/maxValueBytes/));
    expect(await app.queue.workflows.list({ name })).toEqual([]);
  });

  it('on bytes fails a fan-in of larger results and names "stream", with which they pass', async () => {
    const measure = task(async (results) => {
      let bytes = 0;
      for await (const result of results) bytes += result.length;
      return bytes;
    });

    const { handle, run } = await finish(
      bulky()
        .fanIn('whole', { after: 'each', task: measure })
        .fanIn('streamed', { after: 'each', task: measure, stream: true })
        .submit({ input: range(20) }),
    );

    expect(run).toMatchObject({ state: 'failed', result: 20_000 });
    expect(run.error).toMatchObject({ nodeName: 'whole', message: expect.stringContaining('stream: true') });
    expect(await nodeOf(handle, 'each')).toMatchObject({ status: 'completed' });
    await expect(handle.result('each')).rejects.toMatchObject(exceeded(/stream: true/));
    expect(await handle.result('each[19]')).toHaveLength(1_000);
  });

  it('on bytes does not keep a clean-up from running after larger results', async () => {
    const { handle } = await finish(
      bulky()
        .fanIn('streamed', { after: 'each', task: task(() => 'stored'), stream: true })
        .step('cleanUp', task(echo), { after: ['streamed', 'each'], condition: 'always' })
        .submit({ input: range(20) }),
    );

    expect(await handle.result('cleanUp')).toEqual({ status: 'fulfilled', value: 'stored' });
  });

  it('on bytes makes wait() say so when the result of a completed run is larger', async () => {
    const handle = await bulky().submit({ input: range(20) });

    await expect(handle.wait()).rejects.toMatchObject(exceeded(/stream: true/));
    expect((await handle.status()).state).toBe('completed');
  });

  it('on bytes fails the child whose child run has a larger result', async () => {
    const { run } = await finish(
      define()
        .fanOut('runs', { workflow: bulky() })
        .submit({ input: [range(20)] }),
    );

    expect(run).toMatchObject({ state: 'failed', error: { message: expect.stringContaining('maxValueBytes') } });
  });

  it('on steps and on depth refuses a larger workflow', async () => {
    const name = task(echo);
    const withSteps = (count) => range(count).reduce((builder, index) => builder.step(`s${index}`, name), define());
    const around = (workflow) => define().fanOut('runs', { workflow });

    expect(await resultOf(withSteps(6).submit({ input: 1 }))).toBe(1);
    expect(await resultOf(around(withSteps(1)).submit({ input: [1] }))).toEqual([1]);
    await expect(async () => withSteps(7).submit()).rejects.toMatchObject(exceeded(/limits\.maxSteps/));
    await expect(around(around(withSteps(1))).submit()).rejects.toMatchObject(exceeded(/limits\.maxDepth/));
  });
});

import { decode } from '../src/base/values.js';
import { WorkflowBuilder } from '../src/client/builder.js';
import { enqueue } from '../src/client/enqueue.js';

const limits = { maxItems: 100, maxValueBytes: 1_000, maxSteps: 1_000, maxDepth: 3 };

let submitted: any[];
const client: any = { limits, submit: async (plan, options) => submitted.push({ plan, options }) };
beforeEach(() => void (submitted = []));

const define = (name = 'w'): any => new WorkflowBuilder(name, client);

async function planOf(builder) {
  await builder.submit();
  return submitted.at(-1).plan;
}

describe('the builder', () => {
  it('makes a plan of plain JSON that holds only what was set', async () => {
    await define('batch')
      .step('list', 'listFiles')
      .fanOut('process', { after: 'list', task: 'processFile', maxRetries: '5', queue: undefined, batchSize: 10 })
      .fanIn('collect', { after: 'process', task: 'summarize', stream: true })
      .step('clean', 'clean', { after: ['collect', 'list'], condition: 'always', args: [1], priority: -1 })
      .submit({ input: './data', delayMs: '10' });

    const plain = { condition: 'on_success', options: {} };
    const steps = [
      { ...plain, kind: 'step', name: 'list', task: 'listFiles', after: [] },
      {
        ...plain,
        kind: 'fanOut',
        name: 'process',
        task: 'processFile',
        after: [0],
        itemsFrom: 0,
        batchSize: 10,
        options: { maxRetries: 5 },
      },
      { ...plain, kind: 'fanIn', name: 'collect', task: 'summarize', after: [1], stream: true },
      {
        kind: 'step',
        name: 'clean',
        task: 'clean',
        after: [2, 0],
        condition: 'always',
        args: '[1]',
        options: { priority: -1 },
      },
    ];
    expect(submitted).toStrictEqual([{ plan: { name: 'batch', steps }, options: { input: './data', delayMs: 10 } }]);
  });

  it('takes items from the input, or from any ancestor, declared earlier or later', async () => {
    const { steps } = await planOf(
      define()
        .fanOut('input', { task: 't' })
        .fanOut('far', { after: 'b', task: 't', itemsFrom: 'a' })
        .step('b', 't', { after: 'a' })
        .step('a', 't'),
    );
    expect(steps[0]).not.toHaveProperty('itemsFrom');
    expect(steps[1]).toMatchObject({ after: [2], itemsFrom: 3 });
  });

  it('submits a copy, nested builders included', async () => {
    const args = [new Date(5)];
    const inner = define('inner').step('a', 't', { args });
    const outer = define().fanOut('each', { workflow: inner, queue: 'slow' });
    args.pop();
    const first = outer.submit();
    inner.step('b', 't');
    outer.step('after', 't');
    await first;

    const [each, ...others] = submitted[0].plan.steps;
    expect([others, each.options, each.workflow.steps.length]).toEqual([[], { queue: 'slow' }, 1]);
    expect(decode(each.workflow.steps[0].args)).toEqual([new Date(5)]);
    expect((await planOf(outer)).steps[0].workflow.steps).toHaveLength(2);
  });

  it('nests a builder from another copy of the package', async () => {
    const key = Symbol.for('nestjs-flexiq.draft');
    const foreign = { [key]: define('inner').step('a', 't')[key] };
    expect((await planOf(define().fanOut('each', { workflow: foreign }))).steps[0].workflow.name).toBe('inner');
  });

  it.each([
    [0, 0],
    ['3', 3],
    [' 2.50 %', '2.5%'],
    ['100%', '100%'],
  ])('reads a tolerance of %j', async (toleratedFailures, expected) => {
    const { steps } = await planOf(define().fanOut('f', { task: 't', toleratedFailures }));
    expect(steps[0].toleratedFailures).toBe(expected);
  });

  it('checks a graph with very many paths', async () => {
    const builder = define().step('s0', 't').step('s1', 't');
    for (let i = 2; i < limits.maxSteps; i++) {
      builder.fanOut(`s${i}`, { after: [`s${i - 1}`, `s${i - 2}`], task: 't', itemsFrom: 's0' });
    }
    expect((await planOf(builder)).steps).toHaveLength(limits.maxSteps);
    await expect(builder.step('more', 't').submit()).rejects.toThrow('limits.maxSteps');
  });

  const inner = () => define('inner').step('a', 't');

  it.each<[string, (builder: any) => unknown]>([
    ['The name of a workflow is empty', () => define('')],
    ['does not end in an index', (w) => w.step('x[3]', 't')],
    ['The task of step "a" is an object', (w) => w.step('a', { task: 't' })],
    [
      'Unknown option "maxRetry" on step "process". Did you mean "maxRetries"?',
      (w) => w.step('process', 't', { maxRetry: 1 }),
    ],
    ['Did you mean "task"?', (w) => w.fanIn('a', { after: 'f', taks: 't' })],
    ['Option "task" on step "a" is missing', (w) => w.fanIn('a', { after: 'f' })],
    ['Unknown option "concurrency"', (w) => w.step('a', 't', { concurrency: 2 })],
    ['names each step once', (w) => w.step('a', 't', { after: ['b', 'b'] })],
    ['an array of arguments', (w) => w.step('a', 't', { args: 'x' })],
    ['Cannot store args[0]: it is a function', (w) => w.step('a', 't', { args: [() => 1] })],
    ['limits.maxValueBytes', (w) => w.step('a', 't', { args: ['x'.repeat(1_000)] })],
    ['condition "always" but no "after"', (w) => w.step('a', 't', { condition: 'always' })],
    ['both "stream" and condition', (w) => w.fanIn('a', { after: 'f', task: 't', stream: true, condition: 'always' })],
    ['neither "task" nor "workflow"', (w) => w.fanOut('f', {})],
    ['both "task" and "workflow"', (w) => w.fanOut('f', { task: 't', workflow: inner() })],
    ['both "workflow" and "batchSize"', (w) => w.fanOut('f', { workflow: inner(), batchSize: 2 })],
    ['both "workflow" and "args"', (w) => w.fanOut('f', { workflow: inner(), args: [1] })],
    ['a builder from workflows.define()', (w) => w.fanOut('f', { workflow: 'inner' })],
    ['"concurrency" on step "f" is 0', (w) => w.fanOut('f', { task: 't', concurrency: 0 })],
    [
      'is 0.05. It must be a whole number of items, or a percentage',
      (w) => w.fanOut('f', { task: 't', toleratedFailures: 0.05 }),
    ],
    ['is "101%"', (w) => w.fanOut('f', { task: 't', toleratedFailures: '101%' })],
    ['is "-1%"', (w) => w.fanOut('f', { task: 't', toleratedFailures: '-1%' })],
  ])('throws where it is written: %s', (message, write) => {
    expect(() => write(define())).toThrow(message);
  });

  const nest = (workflow) => define().fanOut('each', { workflow });

  it.each<[string, (builder: any) => any]>([
    ['it has no steps', (w) => w],
    ['Workflow "inner" cannot run: it has no steps', () => nest(define('inner'))],
    ['two steps are named "a"', (w) => w.step('a', 't').fanOut('a', { task: 't' })],
    ['unknown step "lsit". Did you mean "list"?', (w) => w.step('list', 't').step('b', 't', { after: 'lsit' })],
    ['unknown step "constructor". The steps are "a".', (w) => w.step('a', 't', { after: 'constructor' })],
    ['a cycle: "a" after "a"', (w) => w.step('a', 't', { after: 'a' })],
    [
      'a cycle: "b" after "c" after "b".',
      (w) => w.step('a', 't', { after: 'b' }).step('b', 't', { after: 'c' }).step('c', 't', { after: 'b' }),
    ],
    ['comes after nothing, but', (w) => w.fanIn('c', { task: 't' })],
    ['exactly one fan-out', (w) => w.step('a', 't').fanIn('c', { after: 'a', task: 't' })],
    [
      'exactly one fan-out',
      (w) =>
        w
          .fanOut('f', { task: 't' })
          .fanOut('g', { task: 't' })
          .fanIn('c', { after: ['f', 'g'], task: 't' }),
    ],
    [
      'Set "itemsFrom"',
      (w) =>
        w
          .step('a', 't')
          .step('b', 't')
          .fanOut('f', { after: ['a', 'b'], task: 't' }),
    ],
    ['not an ancestor', (w) => w.step('a', 't').step('b', 't').fanOut('f', { after: 'a', task: 't', itemsFrom: 'b' })],
    ['not an ancestor', (w) => w.fanOut('f', { task: 't', itemsFrom: 'f' })],
    ['contains itself', (w) => w.fanOut('each', { workflow: nest(w) })],
    ['limits.maxDepth', () => nest(nest(nest(inner())))],
  ])('refuses a wrong graph at submit: %s', async (message, write) => {
    await expect(write(define()).submit()).rejects.toThrow(message);
    expect(submitted).toEqual([]);
  });

  it('nests as deep as the limit', async () => {
    expect((await planOf(nest(nest(inner())))).steps[0].workflow.steps[0].workflow.name).toBe('inner');
  });
});

describe('enqueue', () => {
  it('submits one step named after the task, whose own options they are', async () => {
    await enqueue(client, 'send', ['a', 1], { queue: 'mail', maxRetries: 0, delayMs: 5, idempotencyKey: 7 });
    const step = { kind: 'step', name: 'send', task: 'send', after: [], condition: 'on_success', args: '["a",1]' };
    expect(submitted).toEqual([
      {
        plan: { name: 'send', steps: [{ ...step, options: { queue: 'mail', maxRetries: 0 } }] },
        options: { delayMs: 5, idempotencyKey: '7' },
      },
    ]);
  });

  it('needs no arguments', async () => {
    await enqueue(client, 'send');
    expect(submitted[0].plan.steps[0]).not.toHaveProperty('args');
  });

  it('rejects wrong arguments and options', async () => {
    await expect(enqueue(client, 'send', { to: 'a' } as any)).rejects.toThrow('an array of arguments');
    await expect(enqueue(client, 'send', [], { delay: 5 } as any)).rejects.toThrow('Did you mean "delayMs"?');
    expect(submitted).toEqual([]);
  });
});

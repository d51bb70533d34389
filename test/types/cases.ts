/** Starts every case. `gives<T>()(builder)` compiles only if the run's result is exactly `T`. */
export const PRELUDE = `
  import { FlexiqService, type WorkflowBuilder, type WorkflowHandle } from 'nestjs-flexiq';
  import { of } from 'rxjs';
  declare const queue: FlexiqService;
  type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
  declare function gives<TWanted>(): <TResult>(
    run: Promise<WorkflowHandle<TResult>> & (Same<TResult, TWanted> extends true ? unknown : { actual: TResult }),
  ) => void;
  const w = queue.workflows.define('w');
`;

export const DECLARATIONS = `
  import type { Observable } from 'rxjs';
  import 'nestjs-flexiq';

  declare class FileTasks {
    list(folder: string): Promise<string[]>;
    size(file: string): Observable<number>;
  }

  declare module 'nestjs-flexiq' {
    interface FlexiqTasks {
      listFiles: FileTasks['list'];
      size: FileTasks['size'];
      sum(sizes: number[]): number;
      sumStream(sizes: AsyncIterable<number>): Promise<number>;
      sumSettled(sizes: PromiseSettledResult<number>[]): number;
      sizes(files: string[]): number[];
      save(files: readonly string[]): Promise<void>;
      resize(file: string, options: { widths: number[]; fit: 'cover' | 'fill' }): Uint8Array;
      report(total: number, files?: string[]): string;
      log(...lines: string[]): void;
      maybe(): string | undefined;
      alert(outcome: PromiseSettledResult<number>): boolean;
      ping(): Date;
      untyped(value: any): any;
    }
  }
`;

const LIST = `w.step('list', 'listFiles')`;
const SIZES = `${LIST}.fanOut('each', { after: 'list', task: 'size' })`;
const TOTAL = `${SIZES}.fanIn('total', { after: 'each', task: 'sum' })`;
const SUBMIT = `submit({ input: '.' })`;

export const ACCEPTED_WHEN_DECLARED = {
  'a fan-out and a fan-in': `gives<number>()(${TOTAL}.${SUBMIT})`,
  'the result of a run': `async () => { const total: number | undefined = (await (await ${TOTAL}.${SUBMIT}).wait()).result; }`,
  'a fan-out as the last step': `gives<number[]>()(${SIZES}.${SUBMIT})`,
  'several predecessors': `gives<string>()(${TOTAL}.step('r', 'report', { after: ['total', 'list'] }).${SUBMIT})`,
  'optional, rest and ignored parameters': `
    ${TOTAL}.step('r', 'report', { after: 'total' }).step('p', 'ping', { after: ['r', 'list'] })
      .step('l', 'log', { after: 'r', args: ['a', 'b'] }).step('s', 'sum', { after: ['each', 'p'] })`,
  'items from an ancestor': `${TOTAL}.fanOut('again', { after: 'total', itemsFrom: 'list', task: 'size' })`,
  'items from the input': `gives<number[]>()(w.fanOut('each', { task: 'size' }).submit({ input: ['a'] }))`,
  batches: `
    gives<number[]>()(w.fanOut('each', { task: 'sizes', batchSize: 10 }).submit({ input: ['a'] }));
    gives<undefined[]>()(${LIST}.fanOut('each', { after: 'list', task: 'save', batchSize: 10 }).${SUBMIT});`,
  'tolerated failures': `
    ${LIST}.fanOut('each', { after: 'list', task: 'size', toleratedFailures: '5%' })
      .fanIn('total', { after: 'each', task: 'sumSettled' })`,
  'a stream': `${SIZES}.fanIn('total', { after: 'each', task: 'sumStream', stream: true })`,
  'a condition, which leaves the result alone': `
    gives<number>()(${TOTAL}.step('a', 'alert', { after: 'total', condition: 'on_failure' }).${SUBMIT})`,
  'fixed arguments': `
    ${LIST}.fanOut('each', { after: 'list', task: 'resize', args: [{ widths: [1, 2], fit: 'cover' }] });
    w.step('a', 'resize', { args: [{ widths: [], fit: 'fill' }] }).submit({ input: 'a.png' });
    w.step('list', 'listFiles', { args: ['.'] }).submit();`,
  'no input': `gives<Date>()(w.step('p', 'ping').submit()); w.step('l', 'log').submit();`,
  'an input that only currentJob() reads': `w.step('p', 'ping').submit({ input: { tenant: 1 } })`,
  'a nested workflow': `
    gives<number[]>()(${LIST}.fanOut('folders', { after: 'list', workflow: ${TOTAL} }).${SUBMIT});
    w.fanOut('folders', { workflow: ${TOTAL} }).submit({ input: ['.'] });`,
  'a task typed any': `
    w.step('u', 'untyped').fanOut('each', { after: 'u', task: 'size' }).step('v', 'untyped', { after: 'each' })
      .step('s', 'sum', { after: 'v' }).submit()`,
  'a long chain': `gives<string[]>()(w.step('s0', 'listFiles')${Array.from(
    { length: 60 },
    (_, i) => `.step('s${i + 1}', 'untyped', { after: 's${i}' })`,
  ).join('')}.step('end', 'listFiles', { after: 's60' }).${SUBMIT})`,
  'a plain WorkflowBuilder in a loop': `
    let loose: WorkflowBuilder = queue.workflows.define('w');
    for (const name of ['a', 'b']) loose = loose.step(name, name, { after: 'later' });
    loose.step('list', 'listFiles', { args: [1] }).submit();
    loose = ${TOTAL};
    ${LIST}.fanOut('each', { after: 'list', workflow: loose });`,
  enqueue: `gives<string[]>()(queue.enqueue('listFiles', ['.'], { maxRetries: 1 })); queue.enqueue('ping');`,
  handlers: `queue.task('size', async (file) => file.length); queue.task('ping', () => of(new Date()));`,
};

const MISMATCH = 'TaskMismatch';

/** Each gives exactly one error, which holds the text beside it. */
export const REFUSED_WHEN_DECLARED = {
  'a misspelt task': [
    `w.step('list', 'listFile')`,
    `'"listFile"' is not assignable to parameter of type 'keyof FlexiqTasks'`,
  ],
  'a misspelt fan-out task': [`${LIST}.fanOut('f', { after: 'list', task: 'sizee' })`, `Did you mean '"size"'?`],
  'a misspelt step': [`${LIST}.step('s', 'save', { after: 'lsit' })`, `'"lsit"' is not assignable to type '"list"'`],
  'a misspelt step in a list': [
    `${TOTAL}.step('r', 'report', { after: ['totall', 'list'] })`,
    `Did you mean '"total"'?`,
  ],
  'a misspelt itemsFrom': [
    `${LIST}.fanOut('f', { after: 'list', itemsFrom: 'lst', task: 'size' })`,
    `'"lst"' is not assignable to type '"list"'`,
  ],
  'a misspelt option': [`w.step('p', 'ping', { maxRetry: 1 })`, `'maxRetry' does not exist`],
  'a fan-in after a step': [
    `${SIZES}.fanIn('t', { after: 'list', task: 'sum' })`,
    `'"list"' is not assignable to type '"each"'`,
  ],
  'items that do not fit': [
    `${SIZES}.fanOut('f', { after: 'each', task: 'size' })`,
    `${MISMATCH}<"size", [file: string], [item: number]>`,
  ],
  'items that are no array': [`${TOTAL}.fanOut('f', { after: 'total', task: 'size' })`, 'ItemsAreNotAnArray<number>'],
  'results that do not fit': [
    `${SIZES}.fanIn('t', { after: 'each', task: 'save' })`,
    `${MISMATCH}<"save", [files: readonly string[]], [number[]]>`,
  ],
  'a result that may be missing': [`w.step('m', 'maybe').step('s', 'size', { after: 'm' })`, `${MISMATCH}<"size"`],
  'predecessors in the wrong order': [
    `${TOTAL}.step('r', 'report', { after: ['list', 'total'] })`,
    `${MISMATCH}<"report"`,
  ],
  'a wrong optional parameter': [`${TOTAL}.step('r', 'report', { after: ['total', 'each'] })`, `${MISMATCH}<"report"`],
  'a wrong rest parameter': [`${TOTAL}.step('l', 'log', { after: 'total' })`, `${MISMATCH}<"log"`],
  'missing args': [`${LIST}.fanOut('f', { after: 'list', task: 'resize' })`, `${MISMATCH}<"resize"`],
  'wrong args': [`w.step('list', 'listFiles', { args: [1] })`, `${MISMATCH}<"listFiles"`],
  'settled results taken as plain': [
    `${LIST}.fanOut('f', { after: 'list', task: 'size', toleratedFailures: 1 }).fanIn('t', { after: 'f', task: 'sum' })`,
    '[PromiseSettledResult<number>[]]',
  ],
  'a stream taken as an array': [
    `${SIZES}.fanIn('t', { after: 'each', task: 'sum', stream: true })`,
    'AsyncIterable<number>',
  ],
  'an outcome taken as a result': [
    `${TOTAL}.step('r', 'report', { after: 'total', condition: 'always' })`,
    '[PromiseSettledResult<number>]',
  ],
  'a batch taken as an item': [
    `${LIST}.fanOut('f', { after: 'list', task: 'log', batchSize: 2 })`,
    '[items: string[]]',
  ],
  'one result for a batch': [
    `${SIZES}.fanOut('f', { after: 'each', task: 'sum', batchSize: 2 })`,
    'BatchMustReturnAnArray<number>',
  ],
  'items that do not fit a workflow': [
    `${SIZES}.fanOut('f', { after: 'each', workflow: ${TOTAL} })`,
    'WorkflowMismatch<string, number>',
  ],
  'a wrong input': [`${TOTAL}.submit({ input: 1 })`, `'number' is not assignable to type 'string'`],
  'a missing input': [`${TOTAL}.submit({})`, `'input'`],
  'a wrong use of the result': [`gives<string>()(${TOTAL}.${SUBMIT})`, 'actual: number'],
  'a misspelt task to enqueue': [`queue.enqueue('pong', [])`, `'"pong"' is not assignable`],
  'wrong arguments to enqueue': [`queue.enqueue('listFiles', [1])`, `'number' is not assignable to type 'string'`],
  'a handler with a wrong result': [`queue.task('size', (file) => file)`, `'string' is not assignable to type 'number`],
};

export const ACCEPTED_WHEN_UNDECLARED = {
  'any names and input': `async () => (await (await ${TOTAL}.submit()).wait()).result.anything; ${TOTAL}.submit({ input: 1 });`,
  'statement by statement': `
    w.fanOut('each', { after: 'list', task: 't', itemsFrom: 'list', batchSize: 2, toleratedFailures: 1 });
    w.fanIn('total', { after: ['each'], task: 't', stream: true, args: [1] });`,
  'loops and variables': `
    let grown = w;
    const earlier: string[] = [];
    for (const name of earlier) grown = grown.step(name, name, { after: earlier, args: earlier });
    const add = <T extends string>(builder: WorkflowBuilder, task: T) => builder.step(task, task);
    add(grown, 't').fanOut('f', { workflow: grown, concurrency: Math.random() ? 1 : undefined }).submit();`,
  'handlers and enqueue': `
    queue.task('size', (file: string) => file.length);
    queue.task('loose', async (a, b) => a + b);
    queue.enqueue('a'); queue.enqueue('a', undefined, { delayMs: 1 });
    async () => (await (await queue.enqueue('a', [1, 'b'] as const)).wait()).result.anything;`,
};

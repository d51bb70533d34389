import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob, NonRetryableError, type WorkflowHandle } from 'nestjs-flexiq';
import { until } from '../support/until.js';

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);
export const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b);
export const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
export const echo = (value?) => value;
export const allArguments = (...args) => args;

export const fulfilled = (value) => ({ status: 'fulfilled', value });
export const rejected = (reason: object) => ({ status: 'rejected', reason: expect.objectContaining(reason) });

export const NO_BACKOFF = { backoff: { initialMs: 1 } };

export function fail(message = 'boom'): never {
  throw new NonRetryableError(message);
}

export async function drain(results: AsyncIterable<unknown>) {
  const all: unknown[] = [];
  for await (const result of results) all.push(result);
  return all;
}

/** The status of each node, by name. */
export async function statuses(handle: WorkflowHandle<unknown>) {
  return Object.fromEntries((await handle.nodes()).map(({ nodeName, status }) => [nodeName, status]));
}

export async function nodeOf(handle: WorkflowHandle<unknown>, name: string) {
  return (await handle.nodes()).find(({ nodeName }) => nodeName === name)!;
}

/** Submits, and gives the handle with the run as it ended. */
export async function finish(submitted: Promise<WorkflowHandle<any>>) {
  const handle = await submitted;
  return { handle, run: await handle.wait() };
}

/** The result of a run that has to complete. */
export async function resultOf(submitted: Promise<WorkflowHandle<any>>) {
  const { run } = await finish(submitted);
  expect({ state: run.state, error: run.error }).toEqual({ state: 'completed' });
  return run.result;
}

/** In a handler: resolves to the code of the reason, once the job's signal has aborted. */
export async function aborted(): Promise<string> {
  const { signal } = currentJob();
  if (!signal.aborted) await once(signal, 'abort');
  return signal.reason.code;
}

/** Polls until `read` gives `expected`, and fails with the last difference if it never does. */
export async function eventually(read: () => unknown, expected: unknown) {
  let mismatch: unknown;
  const matches = async () => {
    const actual = await read();
    try {
      expect(actual).toEqual(expected);
      return true;
    } catch (error) {
      mismatch = error;
      return false;
    }
  };
  await until(matches, { timeoutMs: 30_000 }).catch((error) => Promise.reject(mismatch ?? error));
}

const closedGates = new Set<Gate>();

export function openAllGates() {
  for (const gate of closedGates) gate.open();
}

/** Holds handlers until the test lets them go. */
export class Gate {
  readonly arrived: any[] = [];
  private release!: () => void;
  private readonly opened = new Promise<void>((resolve) => (this.release = resolve));

  constructor() {
    closedGates.add(this);
  }

  /** A handler that returns its argument once the gate is open, whatever its signal says. */
  pass = async (value?) => {
    this.arrived.push(value);
    await this.opened;
    return value;
  };

  /** Like `pass`, but throws as soon as the job's signal aborts. */
  passOrAbort = async (value?) => {
    const { signal } = currentJob();
    await Promise.race([this.pass(value), aborted()]);
    signal.throwIfAborted();
    return value;
  };

  reachedBy(count: number) {
    return until(() => this.arrived.length >= count, { intervalMs: 5, what: `${count} handlers at the gate` });
  }

  open() {
    closedGates.delete(this);
    this.release();
  }
}

/** Measures how many calls overlap. */
export class Overlap {
  peak = 0;
  private now = 0;

  enter() {
    this.peak = Math.max(this.peak, ++this.now);
  }

  leave() {
    this.now--;
  }

  /** A handler that stays for a moment and until `hold` resolves, and then returns its argument. */
  around(hold: (value) => unknown = echo) {
    return async (value) => {
      this.enter();
      try {
        await sleep(2);
        await hold(value);
        return value;
      } finally {
        this.leave();
      }
    };
  }
}

/** The most of these times that fall within any period of `perMs`. */
export function busiestPeriod(times: number[], perMs: number) {
  return Math.max(...times.map((from) => times.filter((time) => time >= from && time < from + perMs).length));
}

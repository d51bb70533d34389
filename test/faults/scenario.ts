import { once } from 'node:events';
import { Fleet } from './fleet.js';

const TEST_TIMEOUT_MS = 180_000;
const STEPS = 3;
const HANG_MS = 120_000;
const PATIENCE = { timeoutMs: 60_000 };

/** A test with a fleet of its own on the shared servers. Most of its time goes on waiting, so it runs beside others. */
export function scenario(name, test: (fleet: Fleet) => Promise<void>) {
  it.concurrent(name, () => play(new Fleet(), test), TEST_TIMEOUT_MS);
}

/** A test that disturbs the private servers whose URLs `servers` gives, and so has them to itself. */
export function soleScenario(name, servers, test: (fleet: Fleet) => Promise<void>) {
  it(name, () => play(new Fleet(servers()), test), TEST_TIMEOUT_MS);
}

async function play(fleet, test) {
  try {
    // Jest would give up on a test that hangs without letting it end its processes.
    await Promise.race([test(fleet), once(AbortSignal.timeout(HANG_MS), 'abort').then(hung)]);
  } catch (error) {
    console.error(await fleet.describe());
    throw error;
  } finally {
    await fleet.dispose();
  }
}

function hung() {
  throw new Error(`The test did not end within ${HANG_MS} ms.`);
}

export const ending = (handle) => handle.wait(PATIENCE);

/** A run of `fanOutOf` ends with each child there once, counted once and in its place, and with no attempt spent. */
export async function expectExactRun(handle, width) {
  const run = await ending(handle);
  expect([run.state, run.error]).toEqual(['completed', undefined]);
  expect(run.result).toEqual(Array.from({ length: width }, (_, index) => 2 * index));
  expect(run.progress).toEqual({ total: width + STEPS, completed: width + STEPS, failed: 0 });
  const [fanOut, ...children] = await handle.nodes({ step: 'each' });
  expect([fanOut.fanOutCount, children.length]).toEqual([width, width]);
  expect(children.filter(({ status, attempts }) => status !== 'completed' || attempts !== 1)).toEqual([]);
}

import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Polls until `condition` gives something truthy, and resolves to it. A condition that throws ends the wait.
 * The deadline is there to name a hang, not to assert a speed.
 */
export async function until(condition, { timeoutMs = 45_000, intervalMs = 20, what = String(condition) } = {}) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Gave up after ${timeoutMs} ms of waiting for ${what}`);
    await sleep(intervalMs);
  }
}

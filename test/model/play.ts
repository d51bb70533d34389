import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { show } from './expectations.js';
import { interpret } from './interpreter.js';
import { HANG_MS, observe } from './observe.js';
import { verifyRetry, verifyRun } from './verify.js';

/**
 * Takes the submitted run of a scenario through its cancellation and its retry, and throws where it departs from the
 * interpreter. Resolves to the states that it ended in. `persist` wraps each call to the engine, which it may repeat.
 */
export async function play(scenario, { workflows, runId, fix, deep = true, persist = (call) => call() }) {
  const handle = workflows.handle(runId);
  const history = { cancels: 0, retried: false };
  const seen: any[] = [];

  async function verifyEnd(expected) {
    seen.push(await persist(() => observe(workflows, runId, deep, persist)));
    verifyRun(seen.at(-1), expected, history);
  }

  function cancel() {
    history.cancels++;
    return handle.cancel();
  }

  try {
    if (scenario.cancel) {
      await sleep(scenario.cancel.afterMs);
      await persist(cancel);
      if (scenario.cancel.twice) await persist(cancel);
    }
    const expected = interpret(scenario, false);
    await (scenario.retry === 'atOnce' ? persist(() => handle.wait({ timeoutMs: HANG_MS })) : verifyEnd(expected));

    if (scenario.retry) {
      writeFileSync(fix, '');
      Object.assign(history, { cancels: 0, retried: true });
      await persist(async () => (await handle.status()).state === 'running' || handle.retry());
      await verifyEnd(interpret(scenario, true));
      if (scenario.retry === 'later') verifyRetry(seen[0], seen[1], expected);
    }
    return seen.map(({ state }) => state);
  } catch (error: any) {
    const nodes = await handle.nodes().catch(() => []);
    const statuses = nodes.map(({ nodeName, status }) => `${nodeName} ${status}`).join(', ');
    error.message += `\nRun ${runId}, after ${show(history)}: ${statuses}\n${describeScenario(scenario)}`;
    throw error;
  }
}

function describeScenario({ steps, ...rest }) {
  return [rest, ...steps]
    .map((part) => show(part).replaceAll(/\w+: undefined,? |\[Object: null \w+\] /g, ''))
    .join('\n');
}

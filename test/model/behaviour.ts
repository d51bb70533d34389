import { crc32 } from 'node:zlib';

// What the tasks do, as pure functions that the real handlers and the interpreter both call.

export const TASK_OPTIONS = { plain: {}, pinned: { queue: 'side', maxRetries: 1 } };

/** More than a message holds, so that it goes by reference. */
export const LARGE = 270_000;

/** Every result is made from this, so one wrong argument anywhere upstream changes it. */
function digestOf(nodeName, args) {
  const text = JSON.stringify([nodeName, args], function (key, value) {
    const original = this[key];
    // Which failure is the root cause can depend on timing.
    if (original?.status === 'rejected') return 'rejected';
    if (original?.status === 'fulfilled') return ['fulfilled', original.value];
    const kind = Object.prototype.toString.call(original);
    if (/Map|Set/.test(kind)) return [kind, ...original];
    return /Array|Object|String/.test(kind) ? value : `${kind} ${String(value)}`;
  });
  return crc32(text);
}

/** How a call goes: it fails `failures` times, or for good if it is `fatal`, and otherwise gives `result()`. */
export function behaviourOf(script, nodeName, args, isFixed) {
  const digest = digestOf(nodeName, args);
  const outcome = script.outcomes[digest % script.outcomes.length];
  return {
    postpones: outcome === 'postpone',
    failures: isFixed ? 0 : ({ failOnce: 1, failTwice: 2 }[outcome] ?? 0),
    fatal: outcome === 'fail' || (outcome === 'failUntilFixed' && !isFixed),
    message: `${nodeName} broke on ${digest}`,
    result: () => (script.batched ? batchResult : singleResult)(script, digest.toString(36), args[0]),
  };
}

function singleResult({ returns, length }, text) {
  const list = (width) => Array.from({ length }, (_, index) => `${text}.${index}`.padEnd(width / length, '-'));
  return {
    text: () => text,
    nothing: () => undefined,
    rich: () => ({ at: new Date(1), map: new Map([[text, 1n]]), text: `\0${text}\n` }),
    list: () => list(0),
    largeText: () => text.padEnd(LARGE, '-'),
    largeList: () => list(LARGE),
  }[returns]();
}

function batchResult(script, text, items) {
  if (script.returns === 'nothing') return undefined;
  return items.map((_, index) => singleResult(script, `${text}/${index}`));
}

/** A step's script, with what a handler cannot learn from its job. */
export function scriptOf({ script, batchSize, concurrency, queue }) {
  return { ...script, batched: batchSize !== undefined, cap: concurrency, isLimited: queue === 'limited' };
}

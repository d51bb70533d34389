import * as v from 'valibot';
import type { Rule } from './check.js';

/** The largest PostgreSQL `integer`, and the longest wait that `setTimeout` keeps to. */
export const MAX_INT32 = 2 ** 31 - 1;

const CENTURY_MS = 100 * 365 * 24 * 60 * 60 * 1_000;

/** Not `Number()` alone, which reads an empty string as 0. */
const DECIMAL = /^\s*[+-]?\d+(\.\d+)?\s*$/;

export function integer(min: number, max = MAX_INT32, rule = `a whole number from ${min} to ${max}`): Rule<number> {
  return v.pipe(numberWithin(min, max, rule), v.integer(rule));
}

/** A duration that a timer may wait for. A fraction is rounded up, since durations are often computed. */
export function timerMs(min = 0, max = MAX_INT32): Rule<number> {
  return v.pipe(numberWithin(min, max, `a number of milliseconds from ${min} to ${max}`), v.transform(Math.ceil));
}

/** A duration that is only ever added to a timestamp. */
export const periodMs = timerMs(0, CENTURY_MS);

export const flag: Rule<boolean> = v.union(
  [
    v.boolean(),
    v.pipe(
      v.custom<string>((input) => typeof input === 'string' && /^\s*(true|false)\s*$/i.test(input)),
      v.transform((text) => /true/i.test(text)),
    ),
  ],
  'true or false',
);

export function oneOf<const T extends string>(choices: readonly T[]): Rule<T> {
  return v.picklist(choices, `one of ${choices.map((choice) => `"${choice}"`).join(', ')}`);
}

export function callback<T>(): Rule<T> {
  return v.custom<T>((input) => typeof input === 'function', 'a function');
}

/** Any text that PostgreSQL, RabbitMQ and a terminal all take as it is. */
export function name(maxBytes = 255): Rule<string> {
  const rule = `a name: a string of 1 to ${maxBytes} bytes`;
  return v.pipe(
    v.string(rule),
    v.regex(/\S/, rule),
    v.check((text) => Buffer.byteLength(text) <= maxBytes, rule),
    v.regex(/^[^\p{Cc}\p{Cs}]*$/u, 'a name with no control characters or lone surrogates'),
  );
}

function numberWithin(min: number, max: number, rule: string): Rule<number> {
  return v.pipe(
    v.unknown(),
    v.transform((input) => (typeof input === 'string' && DECIMAL.test(input) ? Number(input) : input)),
    v.number(rule),
    v.minValue(min, rule),
    v.maxValue(max, rule),
  );
}

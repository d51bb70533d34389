import * as v from 'valibot';
import { FlexiqError, type FlexiqErrorCode } from './errors.js';

/** A schema whose every message is a rule: the rest of the sentence "It must be ...". */
export type Rule<T> = v.GenericSchema<unknown, T>;

/**
 * Gives the options cleaned up, or throws an error that names the first wrong one.
 * @param place Where they were written, such as `on step "process"`.
 */
export function checkOptions<T>(rule: Rule<T>, options: unknown, place: string): T {
  const { success, output, issues } = v.safeParse(rule, options === undefined ? {} : options, { abortEarly: true });
  if (success) return output;
  throw new FlexiqError('INVALID_OPTIONS', explain(issues[0], place));
}

/** @param subject What the value is, as the start of a sentence. */
export function checkValue<T>(rule: Rule<T>, value: unknown, subject: string, code: FlexiqErrorCode): T {
  const { success, output, issues } = v.safeParse(rule, value, { abortEarly: true });
  if (success) return output;
  throw new FlexiqError(code, `${subject} is ${show(issues[0].input)}. It must be ${issues[0].message}.`);
}

/**
 * An object with these options and no others. One that is `undefined` is not set, and is absent from the output.
 * @param refused Options that people may expect here, each with the reason why there is none.
 */
export function optionsOf<TEntries extends v.ObjectEntries>(entries: TEntries, refused: Record<string, string> = {}) {
  const known = Object.keys(entries);
  return v.pipe(
    anyObject(`an object of options (${known.join(', ')})`),
    // Before the known ones, so that a misspelt option is not reported as a missing one.
    v.rawCheck<Record<string, unknown>>(({ dataset, addIssue }) => {
      const input = dataset.value as Record<string, unknown>;
      const key = Object.keys(input).find((given) => !Object.hasOwn(entries, given));
      if (key === undefined) return;
      const message = Object.hasOwn(refused, key)
        ? `Leave it out: ${refused[key]}.`
        : (suggest(key, known) ?? `The options are ${known.join(', ')}.`);
      addIssue({ message, path: [{ type: 'object', origin: 'key', input, key, value: input[key] }] });
    }),
    // With every key present, a missing option is explained by its own rule.
    v.transform((input) => Object.fromEntries(known.map((key) => [key, input[key]]))),
    v.object(entries),
    v.transform(withoutUndefined),
  ) as Rule<v.InferOutput<v.ObjectSchema<TEntries, undefined>>>;
}

/** An object keyed by users' names. It has no prototype, and unlike `v.record` it keeps a name like `constructor`. */
export function byName<T>(name: Rule<string>, value: Rule<T>): Rule<Record<string, T>> {
  return v.pipe(
    anyObject('an object with a key for each name'),
    v.transform((input) => new Map<unknown, unknown>(Object.entries(withoutUndefined(input)))),
    v.map(name, value),
    v.transform((entries): Record<string, T> => Object.setPrototypeOf(Object.fromEntries(entries), null)),
  );
}

export function anyObject(rule = 'an object') {
  return v.custom<Record<string, unknown>>(
    (input) => typeof input === 'object' && input !== null && !(Symbol.iterator in input) && !('then' in input),
    rule,
  );
}

/** `Did you mean "x"?`, if one of `names` is a likely slip away from `given`. */
export function suggest(given: string, names: readonly string[]): string | undefined {
  const typed = given.toLowerCase();
  let nearest: string | undefined;
  let least = Math.floor(typed.length / 4) + 2;
  for (const name of names) {
    const wanted = name.toLowerCase();
    const sharesStem = Math.min(typed.length, wanted.length) > 3 && (wanted.includes(typed) || typed.includes(wanted));
    const distance = Math.min(editDistance(typed, wanted), sharesStem ? 2 : Infinity);
    if (distance < least) [nearest, least] = [name, distance];
  }
  return nearest === undefined ? undefined : `Did you mean ${quote(nearest)}?`;
}

const MAX_QUOTED_LENGTH = 80;

/** Users' text for a message: bounded, and with no control characters. */
export function quote(text: string): string {
  const start = text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text;
  return JSON.stringify(start).replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}

const SECRET_OPTION = /^(broker|database)(\.(url|password|ssl|socketOptions|extra)\b.*)?$/;

function explain({ type, path, input, message }: v.BaseIssue<unknown>, place: string): string {
  if (!path) return `The options ${place} are ${show(input)}. They must be ${message}.`;
  const option = path.map(({ key }) => String(key)).join('.');
  const last = path.at(-1)!;
  if (type === 'raw_check') return `Unknown option ${quote(option)} ${place}. ${message}`;
  if (last.origin === 'key') return `The name in option ${quote(option)} ${place} must be ${message}.`;
  return `Option ${quote(option)} ${place} is ${show(last.value, SECRET_OPTION.test(option))}. It must be ${message}.`;
}

/** Shows no object's content and nothing of a URL but its scheme: either may hold a password. */
function show(value: unknown, secret = false): string {
  if (value === undefined) return 'missing';
  if (value === '') return 'empty';
  if (value === null || typeof value === 'boolean') return String(value);
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array';
  if (typeof value === 'object') return 'then' in value ? 'a promise' : 'an object';
  if (typeof value === 'number' && !secret) return String(value);
  if (typeof value !== 'string') return `a ${typeof value}`;
  const scheme = /^\s*([a-z][\w+]{0,20}:\/\/)/i.exec(value)?.[1];
  if (scheme) return `"${scheme}..."`;
  return secret || /:.*@|password/is.test(value) ? 'a string' : quote(value);
}

function withoutUndefined<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + (a[i] === b[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length]!;
}

/**
 * Values as text: JSON on one line, with tags for what JSON cannot say. The tracker joins and splits these texts without
 * decoding them, so three things hold. Plain JSON data is written as `JSON.stringify` writes it. An array is the JSON
 * array of its encoded items. Nothing else starts with `[`.
 */
import { ValueEncoder } from './value-encoder.js';
import { revive, TAG, tag, type TagType } from './value-tags.js';

/** The text of `undefined`. */
export const UNDEFINED = JSON.stringify(tag('undefined'));

/** No encoded value starts with this, so in a list of results it marks a line as a failure. */
export const FAILURE_MARK = '!';

const TAG_OPENING = `{"${TAG}":["`;

/** @param label What errors call the value, such as `result`. */
export function encode(value: unknown, maxBytes: number, label = 'value'): string {
  return value === undefined ? UNDEFINED : new ValueEncoder(maxBytes, label).encode(value);
}

/** Encodes each item by itself. `maxBytes` bounds the array that they make together. */
export function encodeItems(values: readonly unknown[], maxBytes: number, label = 'value'): string[] {
  return new ValueEncoder(maxBytes, label).encodeItems(values);
}

export function decode(text: string): unknown {
  if (text === UNDEFINED) return undefined;
  const json: unknown = JSON.parse(text);
  return text.includes(TAG) ? revive(json) : json;
}

const TYPE_BY_OPENING: Record<string, string> = {
  '"': 'a string',
  '[': 'an array',
  '{': 'an object',
  t: 'a boolean',
  f: 'a boolean',
  n: 'null',
};

/** Names the type of an encoded value for a message, and nothing of its content. */
export function describeEncoded(text: string): string {
  if (!text.startsWith(TAG_OPENING)) return TYPE_BY_OPENING[text.charAt(0)] ?? 'a number';
  const type = text.slice(TAG_OPENING.length, text.indexOf('"', TAG_OPENING.length)) as TagType;
  if (type === 'undefined' || type === 'hole') return 'undefined';
  return `${/^[aeiou]/i.test(type) ? 'an' : 'a'} ${type}`;
}

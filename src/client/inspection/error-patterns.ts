import type { NodeError } from '../../base/errors.js';

/** The inside of a JSON string, up to its end or to the last whole escape before a cut. */
const TEXT = String.raw`((?:[^"\\]|\\u[0-9a-f]{4}|\\[^u])*)`;
const HEAD = new RegExp(String.raw`^\{"name":"${TEXT}","message":"${TEXT}(")?`);

/** Reads the start of a stored error, which may have been cut anywhere in its message. */
export function parseErrorHead(head: string): Pick<NodeError, 'name' | 'message'> {
  const [, name = 'Error', message = '', end] = HEAD.exec(head) ?? [];
  return { name: JSON.parse(`"${name}"`) as string, message: JSON.parse(`"${message}${end ? '' : '…'}"`) as string };
}

const PATTERN_LENGTH = 300;
const WORD = /(?<!\w)(["'`]).*?\1|[\w@/\\.%+=?&-]+/g;
/** A quoted value, or a word that is a number, an id, a path or an address. */
const PARTICULAR = /^["'`]|[\d@/\\]/;
/** 404 and 503 are different failures, though both are numbers. */
const BEFORE_STATUS = /\b(http|status|code)\W{1,2}$/i;

/** A message without what differs from one item to the next. */
export function patternOf(message: string): string {
  return message.slice(0, PATTERN_LENGTH).replace(WORD, (word, _quote, at: number, text: string) => {
    if (!PARTICULAR.test(word)) return word;
    return /^\d{3}\.?$/.test(word) && BEFORE_STATUS.test(text.slice(Math.max(at - 10, 0), at)) ? word : '#';
  });
}

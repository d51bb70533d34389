import { types } from 'node:util';

/** What JSON cannot say is written as `{ [TAG]: [type, content] }`. Stored runs hold this format: it may only grow. */
export const TAG = '$flexiq';

const TYPED_ARRAYS = {
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
};

type Entries = [string, unknown][];

/** How each type is rebuilt from its content. */
const REVIVERS = {
  undefined: () => undefined,
  /** A gap in a sparse array. */
  hole: () => undefined,
  number: Number,
  BigInt,
  /** A user's object that has `TAG` among its keys. */
  object: (entries: Entries) => Object.fromEntries(entries),
  Date: (time: number) => new Date(time),
  Map: (entries: Entries) => new Map(entries),
  Set: (items: unknown[]) => new Set(items),
  RegExp: ([source, flags]: [string, string]) => new RegExp(source, flags),
  Error: reviveError,
  Buffer: (base64: string) => Buffer.from(base64, 'base64'),
  ArrayBuffer: toArrayBuffer,
  TypedArray: ([name, base64]: [keyof typeof TYPED_ARRAYS, string]) => new TYPED_ARRAYS[name](toArrayBuffer(base64)),
};

export type TagType = keyof typeof REVIVERS;

export interface Tagged {
  [TAG]: [type: TagType, content?: unknown];
}

export function tag(...parts: Tagged[typeof TAG]): Tagged {
  return { [TAG]: parts };
}

/** The type and content of a built-in object that has a tag. The content may itself need tags. */
export function takeApart(value: object): Tagged[typeof TAG] | undefined {
  // `instanceof` would miss objects from another realm, such as Jest's sandbox.
  if (types.isDate(value)) return ['Date', value.getTime()];
  if (types.isMap(value)) return ['Map', [...value]];
  if (types.isSet(value)) return ['Set', [...value]];
  if (types.isRegExp(value)) return ['RegExp', [value.source, value.flags]];
  if (types.isNativeError(value) || value instanceof DOMException) return ['Error', fieldsOf(value)];
  if (types.isArrayBuffer(value)) return ['ArrayBuffer', Buffer.from(value).toString('base64')];
  if (!types.isTypedArray(value) || !(value[Symbol.toStringTag] in TYPED_ARRAYS)) return undefined;
  const base64 = Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('base64');
  return Buffer.isBuffer(value) ? ['Buffer', base64] : ['TypedArray', [value[Symbol.toStringTag], base64]];
}

/** Replaces every tag in freshly parsed JSON, in place. */
export function revive(json: unknown): unknown {
  if (typeof json !== 'object' || json === null) return json;
  if (isTagged(json)) {
    const [type, content] = json[TAG];
    return (REVIVERS[type] as (content: unknown) => unknown)(revive(content));
  }
  const holder = json as Record<string | number, unknown>;
  for (const key of Array.isArray(json) ? json.keys() : Object.keys(json)) {
    const child = holder[key];
    if (typeof child !== 'object' || child === null) continue;
    if (isTagged(child) && child[TAG][0] === 'hole' && Array.isArray(json)) delete holder[key];
    else holder[key] = revive(child);
  }
  return json;
}

function isTagged(json: object): json is Tagged {
  return TAG in json;
}

/** Keeps fields like `code` and `status`, but no objects: those of HTTP and SQL errors hold sockets and credentials. */
function fieldsOf(error: Error): object {
  const { name, message, stack, cause, errors } = error as AggregateError;
  const scalars = Object.entries(error).filter(([, field]) => Object(field) !== field && typeof field !== 'symbol');
  return { name, message, stack, cause, errors, fields: Object.fromEntries(scalars) };
}

function reviveError({ name, message, stack, cause, errors, fields }: AggregateError & { fields: object }): Error {
  const error = Object.assign(new Error(), fields);
  for (const [key, value] of Object.entries({ name, message, stack, cause, errors })) {
    if (value !== undefined) Object.defineProperty(error, key, { value, writable: true, configurable: true });
  }
  return error;
}

/** A copy, because a small Buffer is a slice of a shared pool. */
function toArrayBuffer(base64: string): ArrayBuffer {
  return new Uint8Array(Buffer.from(base64, 'base64')).buffer;
}

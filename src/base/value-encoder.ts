import { types } from 'node:util';
import { FlexiqError, hasCode, messageOf } from './errors.js';
import { TAG, tag, type Tagged, takeApart } from './value-tags.js';

/** Far below what overflows the stack, here or in `JSON.stringify`. */
const MAX_NESTING = 500;
const MAX_PATH_LENGTH = 200;

/** Writes values as tagged JSON, within one budget of bytes. It is of no use after it has thrown. */
export class ValueEncoder {
  /** The objects that enclose the one being visited, and the key taken at each. */
  private readonly ancestors: object[] = [];
  private readonly keys: (string | number)[] = [];
  /** Never more than the true size. Counted on the way, so that a huge value is refused before it is written out. */
  private bytes = 0;

  constructor(
    private readonly maxBytes: number,
    private readonly label: string,
  ) {}

  encode(value: unknown): string {
    return this.explain(() => {
      const text = JSON.stringify(this.visit(value));
      // A UTF-16 unit is at most three bytes, so most values need no measuring.
      if (text.length * 3 > this.maxBytes) this.resize(Buffer.byteLength(text));
      return text;
    });
  }

  encodeItems(values: readonly unknown[]): string[] {
    return this.explain(() => {
      const texts: string[] = [];
      this.ancestors.push(values);
      this.resize('['.length);
      for (let index = 0; index < values.length; index++) {
        const before = this.bytes;
        const text = JSON.stringify(this.visitItem(values, index));
        this.resize(before + Buffer.byteLength(text) + ','.length);
        texts.push(text);
      }
      return texts;
    });
  }

  /** Gives what `JSON.stringify` can write faithfully. Plain data is given back as it is, with no copy. */
  private visit(value: unknown): unknown {
    this.resize(this.bytes + 1 + (typeof value === 'string' ? value.length : 0));
    if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value;
    if (typeof value === 'number') {
      if (Object.is(value, -0)) return this.tag('number', '-0');
      return Number.isFinite(value) ? value : this.tag('number', String(value));
    }
    if (typeof value === 'object') return this.visitObject(value);
    if (typeof value === 'undefined') return this.tag('undefined');
    if (typeof value === 'bigint') return this.tag('BigInt', this.visit(String(value)));
    throw this.refuse(`it is a ${typeof value}. Leave it out, or give the object that holds it a toJSON() method.`);
  }

  private visitObject(value: object): unknown {
    if (this.ancestors.includes(value)) {
      throw this.refuse('it refers back to an object that holds it. Leave that reference out, or use an id.');
    }
    if (this.ancestors.push(value) > MAX_NESTING) {
      throw this.refuse(`it is nested more than ${MAX_NESTING} levels deep. Flatten it.`);
    }
    let json: unknown;
    if (hasMethod(value, 'toJSON')) json = this.visitInstance(value);
    else if (Array.isArray(value)) json = this.visitArray(value);
    else if (Object.getPrototypeOf(value) === Object.prototype) json = this.visitFields(value);
    else json = this.visitInstance(value);
    this.ancestors.pop();
    return json;
  }

  private visitArray(array: readonly unknown[]): unknown {
    let copy: unknown[] | undefined;
    for (let index = 0; index < array.length; index++) {
      const json = this.visitItem(array, index);
      if (json !== array[index]) copy ??= Array.from({ length: index }, (_, earlier) => array[earlier]);
      copy?.push(json);
    }
    return copy ?? array;
  }

  private visitItem(array: readonly unknown[], index: number): unknown {
    this.keys.push(index);
    const item = array[index];
    const json = item === undefined && !(index in array) ? this.tag('hole') : this.visit(item);
    this.keys.pop();
    return json;
  }

  private visitFields(object: object): unknown {
    const fields = object as Record<string, unknown>;
    let copy: typeof fields | undefined;
    for (const key of Object.keys(fields)) {
      this.bytes += key.length;
      // Before the read, which may run a getter that throws.
      this.keys.push(key);
      const field = fields[key];
      const json = this.visit(field);
      this.keys.pop();
      if (json !== field) (copy ??= { ...fields })[key] = json;
    }
    return Object.hasOwn(fields, TAG) ? this.tag('object', Object.entries(copy ?? fields)) : (copy ?? fields);
  }

  private visitInstance(value: object): unknown {
    const parts = takeApart(value);
    if (parts) return this.tag(parts[0], this.visit(parts[1]));
    if (types.isBoxedPrimitive(value)) return this.visit(value.valueOf());
    const data = hasMethod(value, 'toJSON') ? value.toJSON() : value;
    if (data !== value) return this.visit(data);
    const reason = whyNotData(value);
    if (reason) throw this.refuse(reason);
    return this.visitFields({ ...value });
  }

  private tag(...parts: Tagged[typeof TAG]): Tagged {
    this.resize(this.bytes + TAG.length + parts[0].length);
    return tag(...parts);
  }

  private resize(bytes: number): void {
    this.bytes = bytes;
    if (bytes > this.maxBytes) throw this.tooLarge();
  }

  /** Turns what a getter or `toJSON` throws, and the engine's own limit on strings, into errors of this library. */
  private explain<T>(write: () => T): T {
    try {
      return write();
    } catch (error) {
      if (hasCode(error, 'UNSTORABLE_VALUE') || hasCode(error, 'LIMIT_EXCEEDED')) throw error;
      if (/^(Invalid string length|Cannot create a string longer)/.test(messageOf(error))) throw this.tooLarge();
      throw this.refuse(`reading it threw "${messageOf(error)}". Fix its getter or toJSON() method.`, { cause: error });
    }
  }

  private tooLarge(): FlexiqError {
    return new FlexiqError(
      'LIMIT_EXCEEDED',
      `Cannot store ${this.label}: it takes more than ${this.maxBytes} bytes. ` +
        'Keep the data elsewhere and pass a reference to it, or raise limits.maxValueBytes.',
    );
  }

  private refuse(reason: string, options?: ErrorOptions): FlexiqError {
    const path = this.label + this.keys.map(accessorOf).join('');
    const shown = path.length > MAX_PATH_LENGTH ? `${path.slice(0, MAX_PATH_LENGTH)}...` : path;
    return new FlexiqError('UNSTORABLE_VALUE', `Cannot store ${shown}: ${reason}`, options);
  }
}

/** Recognises the objects whose own fields are not their content. */
function whyNotData(value: object): string | undefined {
  if (hasMethod(value, 'then')) return 'it is a promise. Await it first.';
  const isIterator = hasMethod(value, Symbol.iterator) && hasMethod(value, 'next');
  if (isIterator || hasMethod(value, Symbol.asyncIterator) || hasMethod(value, 'pipe')) {
    return 'it is a stream or an iterator. Read it into an array, a string or a Buffer first.';
  }
  if (Symbol.toStringTag in value || (Object.keys(value).length === 0 && hasGetters(Object.getPrototypeOf(value)))) {
    return `it is an instance of ${value.constructor?.name}, whose content is hidden. Copy what you need into plain data.`;
  }
  return undefined;
}

function hasGetters(prototype: object | null): boolean {
  const members = Object.entries(Object.getOwnPropertyDescriptors(prototype ?? {}));
  return members.some(([key, member]) => key !== '__proto__' && member.get !== undefined);
}

function hasMethod<K extends PropertyKey>(value: object, key: K): value is Record<K, () => unknown> {
  return typeof (value as Record<K, unknown>)[key] === 'function';
}

function accessorOf(key: string | number): string {
  return typeof key === 'string' && /^[a-z_$][\w$]*$/i.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

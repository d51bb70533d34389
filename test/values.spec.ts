import { Readable } from 'node:stream';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { of } from 'rxjs';
import { decode, describeEncoded, encode, encodeItems, UNDEFINED } from '../src/base/values.js';

const LIMIT = 2 ** 20;
const SEEDED = { seed: 20_270_102, numRuns: 500 };

const roundTrip = (value): any => decode(encode(value, LIMIT));

const text = fc.oneof(
  fc.string({ unit: fc.integer({ min: 0, max: 0xffff }).map((unit) => String.fromCharCode(unit)) }),
  fc.constantFrom('\0', '\ud800', '\n', '$flexiq', '__proto__', 'toJSON', '0', 'hole', 'undefined', UNDEFINED),
);

const { value: anyValue } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(text, fc.double(), fc.boolean(), fc.bigInt(), fc.constantFrom(null, undefined, -0, NaN, -Infinity)),
    fc.date({ noInvalidDate: true }),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc.float64Array({ noNaN: true }),
    fc.array(tie('value'), { maxLength: 4 }),
    fc.sparseArray(tie('value'), { maxLength: 4 }),
    fc.array(fc.tuple(text, tie('value')), { maxLength: 4 }).map((entries) => Object.fromEntries(entries)),
    fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((entries) => new Map(entries)),
    fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
  ),
}));

describe('values', () => {
  it('gives back any value', () => {
    fc.assert(
      fc.property(anyValue, (value) => expect(roundTrip(value)).toStrictEqual(value)),
      SEEDED,
    );
  });

  it('writes one line that PostgreSQL can hold, and starts only an array with a bracket', () => {
    fc.assert(
      fc.property(anyValue, (value) => {
        const encoded = encode(value, LIMIT);
        expect(encoded).not.toMatch(/\p{Cs}/u);
        for (const character of '\0\r\n') expect(encoded).not.toContain(character);
        expect(encoded.startsWith('[')).toBe(Array.isArray(value));
      }),
      SEEDED,
    );
  });

  it('lets arrays be joined and split as text', () => {
    fc.assert(
      fc.property(fc.oneof(fc.array(anyValue), fc.sparseArray(anyValue, { maxLength: 5 })), (values) => {
        const items = encodeItems(values, LIMIT);
        const whole = encode(values, LIMIT);
        expect(`[${items.join(',')}]`).toBe(whole);
        expect(JSON.parse(whole).map((item) => JSON.stringify(item))).toEqual(items);
        expect(items.map(decode)).toStrictEqual([...values]);
      }),
      SEEDED,
    );
  });

  it('writes plain JSON data as JSON.stringify does', () => {
    fc.assert(
      fc.property(fc.json(), (json) => {
        expect(encode(JSON.parse(json), LIMIT)).toBe(JSON.stringify(JSON.parse(json)));
      }),
      SEEDED,
    );
  });

  it('accepts a value of exactly the limit, and refuses a byte more', () => {
    fc.assert(
      fc.property(fc.array(anyValue, { minLength: 1 }), (values) => {
        const size = Buffer.byteLength(encode(values, LIMIT));
        for (const write of [encode, encodeItems]) {
          write(values, size);
          expect(() => write(values, size - 1)).toThrow('limits.maxValueBytes');
        }
      }),
      { ...SEEDED, numRuns: 200 },
    );
  });

  it.each([
    [{ $flexiq: ['Date', 0] }],
    [[{ $flexiq: ['hole'] }]],
    [{ a: 1, $flexiq: new Set([{ $flexiq: undefined }]) }],
    [JSON.parse('{"__proto__":{"admin":true},"$flexiq":1}')],
    [/a+/giu],
    [new BigInt64Array([-1n])],
    [new Uint16Array([1, 2, 3]).subarray(1)],
  ])('gives back %p', (value) => {
    expect(roundTrip(value)).toStrictEqual(value);
  });

  it('gives back an invalid Date and an ArrayBuffer', () => {
    expect(roundTrip(new Date(NaN)).getTime()).toBeNaN();
    expect([...new Uint8Array(roundTrip(new Uint8Array([1, 2]).buffer))]).toEqual([1, 2]);
  });

  it('keeps a __proto__ key as data', () => {
    const copy = roundTrip(Object.fromEntries([['__proto__', new Date(5)]]));
    expect(Object.getPrototypeOf(copy)).toBe(Object.prototype);
    expect(Object.entries(copy)).toEqual([['__proto__', new Date(5)]]);
  });

  it('recognises objects from another realm', () => {
    expect(roundTrip(runInNewContext('({ at: new Date(5), ids: new Set([1]) })'))).toEqual({
      at: new Date(5),
      ids: new Set([1]),
    });
  });

  it('leaves the original alone, and allows one object twice', () => {
    const shared = Object.freeze({ at: new Date(5) });
    expect(roundTrip(Object.freeze([shared, shared]))).toEqual([{ at: new Date(5) }, { at: new Date(5) }]);
  });

  it('stores a class instance as plain data, through toJSON where it has one', () => {
    class Empty {}
    class Order {
      at = new Date(5);
    }
    class User {
      password = 'secret';
      toJSON = () => ({ id: 1n });
    }
    expect(roundTrip([new Empty(), new Order(), new User(), new URL('https://a.test/'), Object(1)])).toStrictEqual([
      {},
      { at: new Date(5) },
      { id: 1n },
      'https://a.test/',
      1,
    ]);
  });

  it('stores an error with its cause and simple fields', () => {
    const error = Object.assign(new TypeError('bad', { cause: new Error('root') }), { code: 7, socket: { end() {} } });
    const copy = roundTrip(error);
    expect(copy).toBeInstanceOf(Error);
    expect([copy.name, copy.message, copy.stack, copy.cause.message]).toEqual([
      'TypeError',
      'bad',
      error.stack,
      'root',
    ]);
    expect({ ...copy }).toEqual({ code: 7 });
  });

  class Hidden {
    #amount = 1;
    get amount() {
      return this.#amount;
    }
  }
  const cycle: any = { child: {} };
  cycle.child.parent = cycle;
  const broken = {
    get total() {
      throw new Error('not loaded');
    },
  };

  it.each([
    ['result.rows[1].save: it is a function', { rows: [{}, { save() {} }] }],
    ['result["a b"]: it is a symbol', { 'a b': Symbol('s') }],
    ['result.child.parent: it refers back', cycle],
    ['result[0]: it is a promise. Await it', [Promise.resolve()]],
    ['result: it is a stream', Readable.from([])],
    ['result: it is a stream', of(1)],
    ['result: it is a stream or an iterator', new Map().keys()],
    ['result: it is an instance of WeakMap', new WeakMap()],
    ['result: it is an instance of Headers', new Headers()],
    ['result: it is an instance of Hidden', new Hidden()],
    ['result.order.total: reading it threw "not loaded"', { order: broken }],
    ['levels deep', Array.from({ length: 100_000 }).reduce((inner) => [inner], [])],
    ['levels deep', Array.from({ length: 100_000 }).reduce((inner) => new Map([[1, inner]]), 0)],
  ])('refuses with "%s"', (message, value) => {
    expect(() => encode(value, LIMIT, 'result')).toThrow(
      expect.objectContaining({ code: 'UNSTORABLE_VALUE', message: expect.stringContaining(message) }),
    );
  });

  it('gives up on a huge value without writing it out', () => {
    const doubling = Array.from({ length: 60 }).reduce((half) => [half, half], 0);
    for (const value of [doubling, Object.assign([], { length: 2 ** 32 - 1 })]) {
      expect(() => encode(value, 10_000)).toThrow(expect.objectContaining({ code: 'LIMIT_EXCEEDED' }));
    }
    expect(() => encodeItems(['x'.repeat(20), () => 'never reached'], 10)).toThrow('limits.maxValueBytes');
  });

  it.each([
    ['a string', 'secret'],
    ['a number', -1],
    ['a number', NaN],
    ['a boolean', false],
    ['null', null],
    ['undefined', undefined],
    ['an array', []],
    ['an object', { a: 1 }],
    ['an object', { $flexiq: ['Set'] }],
    ['a Set', new Set()],
    ['an Error', new Error('secret')],
  ])('describes %s by its type alone', (description, value) => {
    expect(describeEncoded(encode(value, LIMIT))).toBe(description);
  });
});

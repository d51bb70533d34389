import { inspect, types } from 'node:util';
import { Rejection } from './interpreter.js';

export const show = (value) =>
  inspect(value, { depth: 12, maxStringLength: 100, breakLength: Infinity, compact: true });

export function check(holds, what, actual, expected) {
  if (!holds) throw new Error(`Wrong ${what}: ${show(actual)}. Expected ${show(expected)}.`);
}

export const checkSame = (what, actual, expected) => check(matches(actual, expected), what, actual, expected);
export const checkAmong = (what, actual, allowed) => check(allowed.includes(actual), what, actual, allowed);
export const checkCause = (what, error, causes) => check(isAmong(error, causes), what, error, causes);

function isAmong(error, causes) {
  return causes.some(({ nodeName, message }) => error?.message.includes(message) && error.nodeName === nodeName);
}

/** Deep equality that knows a `Rejection`, and does not mind which realm made a value. */
function matches(actual, expected) {
  if (expected instanceof Rejection) {
    return actual?.status === 'rejected' && (expected.causes.length === 0 || isAmong(actual.reason, expected.causes));
  }
  if (Object(expected) !== expected || Object(actual) !== actual) return Object.is(actual, expected);
  if (types.isDate(expected) || types.isMap(expected)) return show(actual) === show(expected);
  const keys = new Set([...Object.keys(actual), ...Object.keys(expected)]);
  return (
    Array.isArray(actual) === Array.isArray(expected) &&
    actual.length === expected.length &&
    [...keys].every((key) => matches(actual[key], expected[key]))
  );
}

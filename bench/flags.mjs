// Parsers for the values of command-line flags.
import { InvalidArgumentError } from 'commander';

export function listOf(names, isKnown = (name) => names.includes(name)) {
  return (text) => {
    const list = text.split(',').map((name) => name.trim());
    if (!list.every(isKnown)) throw new InvalidArgumentError(`Choose from ${names.join(', ')}.`);
    return [...new Set(list)];
  };
}

export function positiveInteger(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above zero.');
  return Number(text);
}

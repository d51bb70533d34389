// A figure is one line of a case's table.
import { medianTime } from './timing.mjs';

const LABEL_WIDTH = 62;

export const figure = (label, value, unit, target) => ({ label, value, unit, target });

/** The median time of `count` calls. */
export const timed = async (label, count, work) => figure(label, await medianTime(count, work), 'ms');

export const atMost = (bound) => ({ sign: '<=', bound, isMet: (value) => value <= bound });
export const atLeast = (bound) => ({ sign: '>=', bound, isMet: (value) => value >= bound });

export const isMissed = ({ value, target }) => target !== undefined && !target.isMet(value);

export function formatNumber(value) {
  return value.toLocaleString('en-US', { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });
}

export const formatHeading = (name, title) => `\n${name}: ${title}`;

export function formatFigure(figure) {
  const { label, value, unit, target } = figure;
  const cells = [label.padEnd(LABEL_WIDTH), formatNumber(value).padStart(9), unit.padEnd(11)];
  if (target) cells.push(`target ${target.sign} ${formatNumber(target.bound)}`.padEnd(16));
  if (isMissed(figure)) cells.push('MISSED');
  return `  ${cells.join(' ')}`.trimEnd();
}

import { createHash } from 'node:crypto';
import type { Step } from './plan.js';
import type { OpenedStep, Run } from './state.js';

const DIGEST_LENGTH = 16;

/** Consecutive indexes, of jobs or of items. */
export interface Span {
  first: number;
  count: number;
}

export function nodeNameOf(step: Pick<Step, 'name' | 'kind'>, index: number): string {
  return step.kind === 'fanOut' ? `${step.name}[${index}]` : step.name;
}

/**
 * A key for what a node does. A retry can start a fan-out over with other items, and a key must never come to stand
 * for another item, so a child's ends in a digest of its own.
 * @param scope The id of a top-level run, or the key of the node that a child run stands for.
 */
export function nodeKeyOf(scope: string, nodeName: string, items: string[]): string {
  if (items.length === 0) return `${scope}:${nodeName}`;
  return `${scope}:${nodeName}:${createHash('sha256').update(items.join()).digest('hex').slice(0, DIGEST_LENGTH)}`;
}

export function keyScopeOf({ id, origin }: Run): string {
  return origin?.key ?? id;
}

export function batchSizeOf(step: Step): number | undefined {
  return step.kind === 'fanOut' ? step.batchSize : undefined;
}

/** The items that some children of a fan-out take. */
export function itemsOf({ planned, tally }: OpenedStep, children: Span): Span {
  const size = batchSizeOf(planned) ?? 1;
  const first = children.first * size;
  return { first, count: Math.min(children.count * size, (tally.items?.count ?? 1) - first) };
}

export function isTolerant(step: Step): boolean {
  return step.kind === 'fanOut' && step.toleratedFailures !== undefined;
}

/** How many items may fail without failing the step. */
export function toleranceOf({ planned, tally }: OpenedStep): number {
  const tolerated = (planned.kind === 'fanOut' && planned.toleratedFailures) || 0;
  if (typeof tolerated === 'number') return tolerated;
  // In binary, 2.3% of 3,000 comes to just under 69.
  return Math.floor((Number.parseFloat(tolerated) * tally.items!.count) / 100 + 1e-9);
}

/** Joins ascending indexes into as few spans as they allow. */
export function toSpans(indexes: Iterable<number>): Span[] {
  const spans: Span[] = [];
  for (const index of indexes) {
    const last = spans.at(-1);
    if (last && last.first + last.count === index) last.count++;
    else spans.push({ first: index, count: 1 });
  }
  return spans;
}

export function endOf({ first, count }: Span): number {
  return first + count;
}

export function sizeOf(spans: readonly Span[]): number {
  return spans.reduce((size, { count }) => size + count, 0);
}

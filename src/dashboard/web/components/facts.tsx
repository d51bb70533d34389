import type { ComponentChildren } from 'preact';
import { formatDuration } from '../../../client/inspection/wording.js';

/** Labelled values. Those with nothing to say are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  const facts = Object.entries(of).filter(([, value]) => value);
  return (
    <dl class="facts">
      {facts.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={at}>
      {new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' })}
    </time>
  );
}

/** From one time to another or, with no other, until now. */
export function timeBetween(from: string, to: string | undefined): string {
  return formatDuration(Math.max((to ? Date.parse(to) : Date.now()) - Date.parse(from), 0));
}

/** The end of an id is what tells it apart: its start is the time. */
export function shortId(runId: string): string {
  return `…${runId.slice(-8)}`;
}

import type { ComponentChildren } from 'preact';
import { type Address, toQuery } from '../address.js';

export interface Tab {
  label: ComponentChildren;
  to: Address;
  current: boolean;
}

export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <a href={toQuery(tab.to)} aria-current={tab.current}>
          {tab.label}
        </a>
      ))}
    </nav>
  );
}

/** Links to other pages of a list. One with nowhere to go is left out. */
export function Pager({ links }: { links: Record<string, Address | undefined> }) {
  if (!Object.values(links).some(Boolean)) return null;
  return (
    <nav class="pager" aria-label="More">
      {Object.entries(links).map(
        ([label, to]) =>
          to && (
            <a key={label} class="button" href={toQuery(to)}>
              {label}
            </a>
          ),
      )}
    </nav>
  );
}

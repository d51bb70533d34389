import { useEffect, useState } from 'preact/hooks';

const KEYS = ['view', 'name', 'state', 'before', 'run', 'step', 'status', 'from', 'node'] as const;

/** All that says what is on the screen. It is the query of the page's address, so any view can be shared. */
export type Address = Partial<Record<(typeof KEYS)[number], string>>;

export function toQuery(parameters: Record<string, string | undefined>): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `?${new URLSearchParams(given).toString()}`;
}

export function go(address: Address | string): void {
  history.pushState(null, '', typeof address === 'string' ? address : toQuery(address));
  dispatchEvent(new PopStateEvent('popstate'));
}

/** The address now. It also has the page's own links followed without a reload. */
export function useAddress(): Address {
  const [search, setSearch] = useState(location.search);
  useEffect(() => {
    const listening = new AbortController();
    addEventListener('popstate', () => setSearch(location.search), listening);
    addEventListener('click', followLink, listening);
    return () => listening.abort();
  }, []);
  const query = new URLSearchParams(search);
  return Object.fromEntries(KEYS.map((key) => [key, query.get(key) || undefined]));
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · flexiq`), [title]);
}

function followLink(event: MouseEvent): void {
  const href = (event.target as Element).closest('a')?.getAttribute('href');
  if (!href?.startsWith('?') || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(href);
}

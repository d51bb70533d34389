import { useEffect, useState } from 'preact/hooks';
import type { ACTIONS, READS } from '../api.js';
import { toQuery } from './address.js';

/** A value after its way through JSON. */
export type Wire<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Wire<T[Key]> } : T;

type Answer<Name extends keyof typeof READS> = Wire<Awaited<ReturnType<(typeof READS)[Name]>>>;

export interface Reading<Data> {
  /** The last answer. It stays while later requests fail. */
  data?: Data;
  error?: string;
  reload: () => void;
}

export interface Polling {
  everyMs: number;
  /** When this changes, the data is read again at once. */
  revision?: string;
}

const TIMEOUT_MS = 20_000;

/** Reads some data, and keeps it fresh while the tab is in view. */
export function useReading<Name extends keyof typeof READS>(
  name: Name,
  parameters: Record<string, string | undefined>,
  { everyMs, revision }: Polling,
): Reading<Answer<Name>> {
  const url = toQuery({ data: name, ...parameters });
  const [last, setLast] = useState<{ url: string; data?: Answer<Name>; error?: string }>({ url });
  const [reloads, setReloads] = useState(0);
  useEffect(() => {
    let timer: number | undefined;
    let wanted = true;
    const poll = async () => {
      const outcome = await request<Answer<Name>>(url).then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error: error.message }),
      );
      if (!wanted) return;
      setLast((before) => ({ ...(before.url === url && before), url, ...outcome }));
      // A hidden tab gets no animation frames.
      timer = window.setTimeout(() => requestAnimationFrame(() => void (wanted && poll())), everyMs);
    };
    void poll();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [url, everyMs, revision, reloads]);
  return { ...(last.url === url && last), reload: () => setReloads((count) => count + 1) };
}

export async function act(action: keyof typeof ACTIONS, run: string): Promise<void> {
  await request(toQuery({ action, run }), { method: 'POST', headers: { 'X-Flexiq-Dashboard': '1' } });
}

async function request<Data>(url: string, init?: RequestInit): Promise<Data> {
  // A redirect can only be a guard's, to its login page.
  const options: RequestInit = { ...init, redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(url, options).catch(() => undefined);
  if (!response) throw new Error('The server cannot be reached.');
  if (response.type === 'opaqueredirect' || response.status === 401) {
    throw new Error('You are no longer signed in. Reload the page.');
  }
  const body = (await response.json().catch(() => undefined)) as (Data & { message?: unknown }) | undefined;
  if (response.ok && body) return body;
  throw new Error(typeof body?.message === 'string' ? body.message : `The server answered with ${response.status}.`);
}

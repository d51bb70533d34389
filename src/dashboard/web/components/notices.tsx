import type { ComponentChildren } from 'preact';
import type { Reading } from '../server.js';

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Warning({ children }: { children: ComponentChildren }) {
  return (
    <p class="warning" role="status">
      {children}
    </p>
  );
}

interface LoadedProps<Data> {
  reading: Reading<Data>;
  /** As in "Loading the queues". */
  what: string;
  /** For a part of a page that says itself when it is out of date. */
  quiet?: boolean;
  children: (data: Data) => ComponentChildren;
}

/** Shows some data once it is there, and says so while it is not, or is out of date. */
export function Loaded<Data>({ reading: { data, error, reload }, what, quiet, children }: LoadedProps<Data>) {
  if (data !== undefined) {
    return (
      <>
        {error && !quiet && <Warning>{error} This is the last that was known. Trying again…</Warning>}
        {children(data)}
      </>
    );
  }
  if (!error) {
    return (
      <div class="empty loading" role="status">
        Loading {what}…
      </div>
    );
  }
  return (
    <div class="empty problem" role="alert">
      <strong>Could not load {what}</strong>
      <p>{error}</p>
      <button onClick={reload}>Try again</button>
    </div>
  );
}

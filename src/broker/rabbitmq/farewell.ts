const FAREWELL_MS = 1_000;

/** Waits for an orderly close, but not long: a silent or blocking server never answers. Never rejects. */
export function farewell(closing: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, FAREWELL_MS);
    const done = () => {
      clearTimeout(timer);
      resolve();
    };
    closing.then(done, done);
  });
}

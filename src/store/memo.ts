/**
 * Values that a transaction has just written, so that it need not ask for them back. In a small run, nearly every
 * value is needed by the next step in the very transaction that stores it. None of these ever changes.
 */
export class Memo {
  /** By run id. */
  readonly inputs = new Map<string, string | null>();
  /** The items of small lists, by payload id. */
  readonly items = new Map<string, string[]>();
  /** A line for each node of a step, by `outcomesKey`. */
  readonly outcomes = new Map<string, string[]>();
}

/** What `read` would give for each key, with only those that the memo cannot recall being read. */
export async function recallOrRead<Key, Value>(
  { memo }: { memo?: Memo },
  keys: Key[],
  recall: (memo: Memo, key: Key) => Value | undefined,
  read: (keys: Key[]) => Promise<Value[]>,
): Promise<Value[]> {
  const recalled = keys.map((key) => memo && recall(memo, key));
  const missing = keys.filter((_, position) => recalled[position] === undefined);
  const found = missing.length > 0 ? await read(missing) : [];
  let next = 0;
  return recalled.map((value) => (value === undefined ? found[next++]! : value));
}

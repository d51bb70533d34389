export interface BatcherOptions<Item> {
  /** Handles a batch. What it returns or throws is the outcome of every item in it. */
  flush(items: Item[]): Promise<void>;
  /** A batch takes no more items once they weigh this much. */
  capacity: number;
  weigh?(item: Item): number;
}

interface Batch<Item> {
  items: Item[];
  weight: number;
  done: Promise<void>;
}

/** Handles one batch at a time: at once when idle, gathering the next while one is in flight. There is no timer. */
export class Batcher<Item> {
  private gathering?: Batch<Item>;
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: BatcherOptions<Item>) {}

  add(item: Item): Promise<void> {
    const batch = (this.gathering ??= this.open());
    batch.items.push(item);
    batch.weight += this.options.weigh?.(item) ?? 1;
    if (batch.weight >= this.options.capacity) this.gathering = undefined;
    return batch.done;
  }

  /** Resolves once everything added so far has been handled, well or not. */
  async drain(): Promise<void> {
    await this.last;
  }

  private open(): Batch<Item> {
    const flush = async () => {
      // Whatever else arrived in this turn of the event loop joins the batch.
      await new Promise(setImmediate);
      if (this.gathering === batch) this.gathering = undefined;
      await this.options.flush(batch.items);
    };
    const batch: Batch<Item> = { items: [], weight: 0, done: this.last.then(flush) };
    this.last = batch.done.catch(() => {});
    return batch;
  }
}

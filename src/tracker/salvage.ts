import { quote } from '../base/check.js';
import type { Broker, Consumer, Delivery } from '../broker/broker.js';
import { jobsMessages, type PackOrder, reading, type Report, tokenOf } from '../broker/messages.js';

const PREFETCH = 100;

/**
 * Takes back the messages in queues that have lost their last worker. In the backlog their jobs can follow a task to
 * another queue, or be cancelled; in the broker they would hold their runs open until a worker came that may never.
 */
export class Salvage {
  private readonly consumers = new Map<string, Consumer>();
  private deserted: string[] = [];

  constructor(
    private readonly broker: Broker,
    private readonly apply: (report: Report) => Promise<void>,
  ) {}

  /** It starts on a queue that is given twice running: at boot, a tracker is there a moment before its workers. */
  watch(deserted: string[]): void {
    for (const [queue, consumer] of this.consumers) {
      if (deserted.includes(queue)) continue;
      this.consumers.delete(queue);
      void consumer.close();
    }
    for (const queue of deserted) {
      if (this.consumers.has(queue) || !this.deserted.includes(queue)) continue;
      const onDelivery = reading(jobsMessages, `the queue ${quote(queue)}`, this.giveBack.bind(this));
      this.consumers.set(queue, this.broker.consume(`jobs.${queue}`, { prefetch: PREFETCH, onDelivery }));
    }
    this.deserted = deserted;
  }

  private giveBack(orders: PackOrder[], delivery: Delivery): void {
    const tokens = orders.map(tokenOf);
    const untouched = { outcomes: [], times: [], elapsedMs: 0, lastStartAgoMs: 0, running: false };
    const report = delivery.redelivered
      ? { redelivered: tokens }
      : { packs: tokens.map((token) => ({ ...token, ...untouched })) };
    this.apply(report).then(delivery.ack, () => {});
  }
}

import type { Broker, Consumer, Delivery } from '../broker/broker.js';
import { jobsMessages, logUnreadable, type Report, tokenOf } from '../broker/messages.js';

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
      const onDelivery = (delivery: Delivery) => this.giveBack(delivery, queue);
      this.consumers.set(queue, this.broker.consume(`jobs.${queue}`, { prefetch: PREFETCH, onDelivery }));
    }
    this.deserted = deserted;
  }

  private giveBack(delivery: Delivery, queue: string): void {
    const message = jobsMessages.read(delivery.body);
    if (!message) {
      logUnreadable(delivery.body, `the queue ${JSON.stringify(queue)}`);
      return delivery.ack();
    }
    const token = tokenOf(message);
    const untouched = { ...token, outcomes: [], times: [], elapsedMs: 0, lastStartAgoMs: 0, running: false };
    const report = delivery.redelivered ? { redelivered: [token] } : { packs: [untouched] };
    this.apply(report).then(delivery.ack.bind(delivery), () => {});
  }
}

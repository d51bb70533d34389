import { AsyncResource } from 'node:async_hooks';
import { FlexiqError } from '../base/errors.js';
import type { Telemetry } from '../base/telemetry.js';
import { succeedsWithin } from '../base/within.js';
import type { Delivery } from '../broker/broker.js';
import { type Cancellation, type PackOrder, tokenOf } from '../broker/messages.js';
import { SUSPECT } from '../workflow/interruptions.js';
import { resolveOptions } from '../workflow/precedence.js';
import { Cancellations } from './cancellations.js';
import { Intake, type IntakeHost } from './intake.js';
import type { LargeValues } from './large-values.js';
import { Pack, type PackHost } from './pack.js';
import type { Pulse } from './pulse.js';
import { Quarantine } from './quarantine.js';
import type { Reporter } from './reporter.js';
import type { TaskRegistry } from './task-registry.js';

/**
 * A job must not inherit the request of whichever submit set it going, as it can when all is in one process.
 * The resource is destroyed at once, or Jest would report it as an open handle.
 */
const noContext = new AsyncResource('flexiq').emitDestroy();

export interface RunnerParts {
  tasks: TaskRegistry;
  pulse: Pulse;
  reporter: Reporter;
  values: LargeValues;
  telemetry: Telemetry;
  maxValueBytes: number;
  maxRetryMs: number;
}

/** Takes each pack from its arrival to its acknowledgement. Every way out of here is a report. */
export class Runner implements IntakeHost {
  readonly intakes = new Map<string, Intake>();
  private readonly cancellations = new Cancellations();
  private readonly quarantine = new Quarantine();
  /** Each pack that has a slot, and when it will have left it. */
  private readonly active = new Map<Pack, Promise<void>>();
  private readonly packHost: PackHost;

  constructor(private readonly parts: RunnerParts) {
    this.packHost = {
      ...parts,
      onOverrun: (pack) => void parts.reporter.send({ packs: [pack.report(true)] }).catch(() => {}),
      onProgress: () => parts.pulse.soon(),
      onFailFast: ({ order }) => {
        this.cancellations.holdBack(order);
        this.withdraw();
      },
    };
  }

  addQueue(queue: string, slots: number): Intake {
    const intake = new Intake(slots, this);
    this.intakes.set(queue, intake);
    return intake;
  }

  /** @param delivery Absent for a message that was sent to this worker directly. */
  receive(orders: PackOrder[], delivery?: Delivery): void {
    const { tasks, pulse, reporter } = this.parts;
    const intake = this.intakes.get(orders[0]!.queue);
    const unheld = orders.filter(({ id }) => !pulse.held.has(id));
    if (!intake || unheld.length === 0) return delivery?.ack();
    if (delivery?.redelivered) {
      // Its last holder may be running it still, or may have died of it. Only the tracker can tell.
      return void reporter.send({ redelivered: unheld.map(tokenOf) }).then(delivery.ack, () => {});
    }
    const receipts = delivery && intake.receiptsFor(delivery.ack, unheld.length);
    for (const [position, order] of unheld.entries()) {
      const pack = new Pack(order, this.packHost, receipts?.[position]);
      pulse.hold(pack);
      if (!tasks.has(order.task) || this.cancellations.has(order)) this.giveBack(pack);
      else intake.offer(pack);
    }
  }

  beforeStart(): Promise<void> | undefined {
    return this.parts.pulse.overdue();
  }

  async run(pack: Pack): Promise<void> {
    const { tasks, pulse } = this.parts;
    const { task, options, interruptions, ratePeriodMs = Infinity } = pack.order;
    const { handler, options: own } = tasks.get(task)!;
    const running = this.quarantine.run(interruptions, () => {
      // Not at once: the report on a quick job says when it started, and a heartbeat would only hold that up.
      pulse.soon(ratePeriodMs / 4);
      // If a suspect kills this process, the tracker must know that it had started.
      const announce = interruptions >= SUSPECT ? () => pulse.beat().catch(() => pack.close()) : undefined;
      return noContext.runInAsyncScope(() => pack.run(handler, resolveOptions(options, own), announce));
    });
    this.active.set(pack, running);
    await running;
    if (this.active.delete(pack)) this.giveBack(pack);
  }

  giveBack(pack: Pack): void {
    const { reporter, pulse } = this.parts;
    const release = () => {
      pack.receipt?.reported();
      pulse.held.delete(pack.order.id);
      pack.discard();
    };
    reporter.send({ packs: [pack.report()] }).then(release, () => {});
  }

  cancel(steps: Cancellation[]): void {
    for (const step of steps) this.cancellations.add(step);
    if (steps.length > 0) this.withdraw();
  }

  /** Lets running jobs finish for `graceMs`, and hands back the rest. */
  async drain(graceMs: number): Promise<void> {
    for (const intake of this.intakes.values()) intake.close();
    for (const pack of this.active.keys()) pack.close();
    await succeedsWithin(graceMs, Promise.all(this.active.values()));
    for (const pack of this.active.keys()) {
      pack.abandon(new FlexiqError('shutdown', 'The worker is shutting down. The job will run again.'));
      this.giveBack(pack);
    }
    this.active.clear();
  }

  private withdraw(): void {
    const { cancellations } = this;
    for (const intake of this.intakes.values()) intake.giveBack(({ order }) => cancellations.has(order));
    for (const pack of this.parts.pulse.held.values()) {
      if (cancellations.isConfirmed(pack.order)) pack.abort(new FlexiqError('cancelled', 'The job was cancelled.'));
      else if (cancellations.has(pack.order)) pack.close();
    }
  }
}

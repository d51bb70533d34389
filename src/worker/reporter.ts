import { setTimeout as sleep } from 'node:timers/promises';
import { Batcher } from '../base/batcher.js';
import { totalLength } from '../base/text.js';
import { succeedsWithin } from '../base/within.js';
import type { Broker } from '../broker/broker.js';
import { type Report, reportMessages } from '../broker/messages.js';

/** The tracker of this same process. */
export type LocalTracker = (report: Report) => Promise<void>;

const MESSAGE_LENGTH = 2 ** 21;
const HEADER_LENGTH = 400;
/** How long the local tracker gets, as in an outage of the database, before the broker takes the report. */
const LOCAL_MS = 1_000;
const RESEND_MS = 100;

/** Makes reports durable, many to a message. */
export class Reporter {
  private readonly batches = new Batcher<Report>({
    capacity: MESSAGE_LENGTH,
    weigh: ({ packs }) => HEADER_LENGTH + totalLength(packs?.[0]?.outcomes ?? []),
    flush: (reports) =>
      this.deliver({
        packs: reports.flatMap(({ packs }) => packs ?? []),
        redelivered: reports.flatMap(({ redelivered }) => redelivered ?? []),
      }),
  });

  constructor(
    private readonly broker: Broker,
    private readonly tracker: LocalTracker | undefined,
    private readonly stopped: AbortSignal,
  ) {}

  /** Takes a report on one pack. Resolves once it is durable, and rejects only if the worker stops first. */
  send(report: Report): Promise<void> {
    return this.batches.add(report);
  }

  drain(): Promise<void> {
    return this.batches.drain();
  }

  /** A commit is all that the reports queue would lead to, so a tracker in this process is handed the report itself. */
  private async deliver(report: Report): Promise<void> {
    if (this.tracker && (await succeedsWithin(LOCAL_MS, this.tracker(report)))) return;
    const body = reportMessages.write(report);
    for (;;) {
      try {
        return await this.broker.send('reports', body);
      } catch {
        await sleep(RESEND_MS, undefined, { signal: this.stopped });
      }
    }
  }
}

import { totalLength } from '../base/text.js';
import type { PackOrder } from '../broker/messages.js';
import { isPaged, itemSpanOf, readSharedArguments, sharedArgumentBytes } from '../runs/arguments.js';
import type { Roster } from '../runs/roster.js';
import type { Dispatch } from '../store/queries/dispatches.js';
import type { Transaction } from '../store/sql.js';
import { INLINE_BYTES, readItems } from '../store/stored-values.js';
import { batchSizeOf, endOf, isTolerant, itemsOf, keyScopeOf, type Span } from '../workflow/children.js';
import { isLight } from '../workflow/plan.js';
import { optionLayers } from '../workflow/precedence.js';
import type { Cut, Lane } from './lane.js';

/** Packs are sized by the mean item, so one can come out larger than was meant. */
const MAX_ITEMS_LENGTH = 4 * INLINE_BYTES;

export interface OutgoingPack {
  dispatch: Dispatch;
  order: PackOrder;
}

/** The row and the order for each pack of some lanes, with the arguments in it unless they are too large. */
export async function composeOrders(
  transaction: Transaction,
  lanes: Lane[],
  firstId: number,
  roster: Roster,
): Promise<OutgoingPack[]> {
  const values = await readValues(transaction, lanes.filter(fitsAMessage));
  const sentAt = transaction.now();
  let id = firstId;
  return lanes.flatMap(({ step: opened, row: { queue, task, cap }, packs, shape }) => {
    const { run, position, planned, tally } = opened;
    const ratePeriodMs = roster.crews.get(queue)!.rateLimit?.perMs;
    const about = {
      task,
      light: !run.parentId && isLight(run.plan),
      ratePeriodMs,
      budgetMs: shape.budgetMs,
      name: planned.name,
      keyScope: keyScopeOf(run),
      kind: planned.kind,
      batchSize: batchSizeOf(planned),
      tolerant: isTolerant(planned),
      paged: isPaged(opened),
      options: optionLayers(opened),
      trace: run.trace,
    };
    return packs.map((pack) => {
      const { first, count, attempts, interruptions, addressee } = pack;
      const common = {
        id: id++,
        rootId: run.rootId,
        runId: run.id,
        step: position,
        generation: tally.generation,
        epoch: run.epoch,
        first,
        count,
        attempts,
        interruptions,
        sentAt,
        queue,
      };
      return {
        dispatch: { ...common, ...UNSEEN, capped: cap !== null, limited: ratePeriodMs !== undefined, addressee },
        order: { ...common, ...about, values: values.get(pack) ?? [] },
      };
    });
  });
}

const UNSEEN = {
  startedAt: null,
  runningIndex: null,
  progress: null,
  withdrawn: false,
  redelivered: false,
  missingSince: null,
};

function fitsAMessage({ step }: Lane): boolean {
  const { items, width } = step.tally;
  return sharedArgumentBytes(step) <= INLINE_BYTES && (items?.bytes ?? 0) / width <= INLINE_BYTES;
}

async function readValues(transaction: Transaction, lanes: Lane[]): Promise<Map<Cut, string[]>> {
  const stretches = lanes.filter(({ step }) => step.tally.items).flatMap(stretchesOf);
  const steps = lanes.map(({ step }) => step);
  const spans = stretches.map(({ lane, span }) => itemSpanOf(lane.step, span));
  const [shared, items] = await Promise.all([
    readSharedArguments(transaction, steps),
    readItems(transaction, spans, INLINE_BYTES),
  ]);

  const values = new Map(lanes.flatMap(({ packs }, position) => packs.map((pack) => [pack, [shared[position]!]])));
  for (const [position, { lane, packs }] of stretches.entries()) {
    for (const pack of packs) {
      const { first, count } = itemsOf(lane.step, pack);
      const from = first - spans[position]!.first;
      const own = items[position]?.slice(from, from + count);
      const fits = own && totalLength(own) <= MAX_ITEMS_LENGTH;
      values.set(pack, fits ? values.get(pack)!.concat(own) : []);
    }
  }
  return values;
}

/** Packs that follow on from each other are read together, since they mostly share their chunks. */
function stretchesOf(lane: Lane): { lane: Lane; span: Span; packs: Cut[] }[] {
  const stretches: ReturnType<typeof stretchesOf> = [];
  for (const pack of lane.packs) {
    const last = stretches.at(-1);
    if (last && endOf(last.span) === pack.first) {
      last.span.count += pack.count;
      last.packs.push(pack);
    } else {
      stretches.push({ lane, span: { first: pack.first, count: pack.count }, packs: [pack] });
    }
  }
  return stretches;
}

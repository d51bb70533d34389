import { totalLength } from '../base/text.js';
import type { PackOrder } from '../broker/messages.js';
import type { Roster } from '../runs/roster.js';
import { INLINE_BYTES } from '../store/stored-values.js';
import type { Estimates } from './estimates.js';
import type { OutgoingPack } from './pack-orders.js';

export interface Shipment {
  queue: string;
  addressee: string | null;
  orders: PackOrder[];
}

/**
 * Puts packs into messages. The broker's cost is by the message, and for a small run it is more than the jobs', so
 * quick packs travel together. Each still takes a slot, and a message holds no more than any worker has slots.
 */
export function shareMessages(outgoing: OutgoingPack[], roster: Roster, estimates: Estimates): Shipment[] {
  const messages: Shipment[] = [];
  let filled = 0;
  for (const { dispatch, order } of outgoing) {
    const { queue, addressee, interruptions } = dispatch;
    const share = Math.max(
      estimates.shareOfMessage(order),
      1 / roster.crews.get(queue)!.fewestSlots,
      totalLength(order.values) / INLINE_BYTES,
      // A job that has lost a worker must not lead others to the next one.
      interruptions > 0 ? Infinity : 0,
    );
    const last = messages.at(-1);
    if (last?.queue === queue && last.addressee === addressee && filled + share <= 1) {
      last.orders.push(order);
      filled += share;
    } else {
      messages.push({ queue, addressee, orders: [order] });
      filled = share;
    }
  }
  return messages;
}

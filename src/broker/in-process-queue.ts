import { setImmediate } from 'node:timers';
import type { ConsumeOptions } from './broker.js';

interface Message {
  body: Buffer;
  redelivered: boolean;
  onAck?: () => void;
  next?: Message;
}

export interface Receiver extends Pick<ConsumeOptions, 'prefetch' | 'onDelivery'> {
  unacknowledged: Set<Message>;
}

/** A linked list of messages, dealt in turn to the receivers that have room. */
export class InProcessQueue {
  waiting = 0;
  private first?: Message;
  private last?: Message;
  private readonly receivers = new Set<Receiver>();
  private scheduled = false;

  push(body: Buffer, onAck?: () => void): void {
    const message: Message = { body, redelivered: false, onAck, next: undefined };
    if (this.last) this.last.next = message;
    else this.first = message;
    this.last = message;
    this.waiting++;
    this.wake();
  }

  attach(receiver: Receiver): void {
    this.receivers.add(receiver);
    this.wake();
  }

  /** What the receiver still holds goes back to the front, in its order. */
  detach(receiver: Receiver): void {
    this.receivers.delete(receiver);
    for (const message of [...receiver.unacknowledged].reverse()) {
      this.first = { ...message, redelivered: true, next: this.first };
      this.last ??= this.first;
      this.waiting++;
    }
    receiver.unacknowledged.clear();
    this.wake();
  }

  /** Delivers on a later turn of the event loop: in a microtask, a busy queue would starve timers and I/O. */
  private wake(): void {
    if (this.scheduled || !this.first) return;
    this.scheduled = true;
    setImmediate(() => this.deal());
  }

  private deal(): void {
    this.scheduled = false;
    let left = this.waiting;
    // A set visits again what is added while it is iterated, so moving a served receiver to its end takes turns.
    for (const receiver of this.receivers) {
      if (!this.first || left === 0) return;
      if (receiver.unacknowledged.size >= receiver.prefetch) continue;
      this.receivers.delete(receiver);
      this.receivers.add(receiver);
      left--;
      this.deliver(this.first, receiver);
    }
  }

  private deliver(message: Message, receiver: Receiver): void {
    this.first = message.next;
    if (!this.first) this.last = undefined;
    message.next = undefined;
    this.waiting--;

    const { unacknowledged } = receiver;
    unacknowledged.add(message);
    receiver.onDelivery({
      body: message.body,
      redelivered: message.redelivered,
      ack: () => {
        if (!unacknowledged.delete(message)) return;
        message.onAck?.();
        this.wake();
      },
    });
  }
}

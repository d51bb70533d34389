import { Duplex } from 'node:stream';
import type { Client, DatabaseThread } from './thread.js';

/** The protocol's Terminate message. It would end PostgreSQL itself, where a server ends only the session. */
const TERMINATE = Buffer.from('X\0\0\0\x04');

/** What `pg` takes for a TCP socket. It relies on `pg` writing whole messages, because PGlite cannot wait for more. */
export class SessionSocket extends Duplex implements Client {
  private outgoing: Buffer[] = [];

  constructor(private readonly thread: DatabaseThread) {
    super();
  }

  connect(): void {
    // `pg` adds its listeners after this call.
    process.nextTick(() => this.destroyed || this.thread.join(this));
  }

  setNoDelay(): void {}
  setKeepAlive(): void {}
  ref(): void {}
  unref(): void {}

  onAdmitted(): void {
    this.emit('connect');
  }

  onData(bytes: Uint8Array): void {
    this.push(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  }

  onFailure(error: Error): void {
    this.destroy(error);
  }

  override _read(): void {}

  override _write(message: Buffer, _encoding: string, done: () => void): void {
    // Everything written in one tick crosses to the thread together.
    if (!TERMINATE.equals(message) && this.outgoing.push(message) === 1) process.nextTick(() => this.flush());
    done();
  }

  override _final(done: () => void): void {
    this.flush();
    done();
    this.destroy();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.outgoing = [];
    this.thread.leave(this);
    done(error);
  }

  private flush(): void {
    const { outgoing } = this;
    if (outgoing.length === 0) return;
    this.outgoing = [];
    // Not Buffer.concat: a small result of that shares its memory with other buffers, and could not be moved.
    const messages = Buffer.allocUnsafeSlow(outgoing.reduce((total, { length }) => total + length, 0));
    let offset = 0;
    for (const message of outgoing) offset += message.copy(messages, offset);
    this.thread.send(messages);
  }
}

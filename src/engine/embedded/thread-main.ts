/* istanbul ignore file -- runs from its source text, where coverage counters do not exist */
import type { MessagePort } from 'node:worker_threads';
import type { startPGlite } from './thread-pglite.js';
import type { createFromTemplate } from './thread-template.js';
import type { scheduleUpkeep } from './thread-upkeep.js';

/** Whole protocol messages, or: `reset` the session for another client, or `close` the database. */
export type ToThread = Uint8Array | 'reset' | 'close';

/** Protocol bytes; `ready` for a client, after the start and after each reset; or why the thread is about to end. */
export type FromThread = Uint8Array | 'ready' | { fatal: string };

export interface ThreadData {
  /** Absent: the database lives in memory. */
  dataDirectory?: string;
}

/**
 * The database thread: it passes the wire protocol between `port` and PGlite's one session.
 * Like the functions that it is given, it is run from its source text and can refer to nothing outside itself.
 */
export async function threadMain(
  port: MessagePort,
  data: ThreadData,
  require: NodeJS.Require,
  start: typeof startPGlite,
  createInMemory: typeof createFromTemplate,
  schedule: typeof scheduleUpkeep,
): Promise<void> {
  const die = (fatal: string): never => {
    port.postMessage({ fatal } satisfies FromThread);
    // In a thread, this ends only the thread.
    process.exit(1);
  };
  const database = await start(require, data.dataDirectory, die, createInMemory);
  const { serialize } = (require('@electric-sql/pglite') as typeof import('@electric-sql/pglite')).protocol;

  /** Synchronous, whatever its type says, unless it is asked to sync a browser's storage. */
  const execute = (messages: Uint8Array, onRawData: (bytes: Uint8Array) => void = () => {}) =>
    void database.execProtocolRawStream(messages, { syncToFs: false, onRawData });

  // PostgreSQL writes a few kilobytes at a time; gathering them makes most replies one message between the threads.
  const reply = new Uint8Array(1 << 20);
  let length = 0;
  const post = (bytes: Uint8Array) => {
    const copy = bytes.slice();
    port.postMessage(copy satisfies FromThread, [copy.buffer]);
  };
  const flush = () => {
    if (length > 0) post(reply.subarray(0, length));
    length = 0;
  };

  /** The protocol's ReadyForQuery message outside a transaction. */
  const idleMessage = Buffer.from('Z\0\0\0\x05I');
  let idle = true;
  const upkeep = schedule(database, () => idle);

  const gather = (bytes: Uint8Array) => {
    if (length + bytes.length > reply.length) flush();
    if (bytes.length > reply.length) return post(bytes);
    reply.set(bytes, length);
    length += bytes.length;
  };

  const handle = async (message: ToThread) => {
    if (message === 'close') {
      // With nothing to replay, the next start is quick. Data in memory is not worth the time.
      if (data.dataDirectory) await database.close();
      process.exit();
    } else if (message === 'reset') {
      execute(Buffer.concat([serialize.sync(), serialize.query('ROLLBACK'), serialize.query('DISCARD ALL')]));
      idle = true;
      port.postMessage('ready' satisfies FromThread);
    } else {
      execute(message, gather);
      idle = idleMessage.equals(reply.subarray(Math.max(0, length - idleMessage.length), length));
      flush();
      upkeep.noteActivity();
    }
  };

  port.on('message', (message: ToThread) => void handle(message).catch((error) => die(String(error))));
  port.postMessage('ready' satisfies FromThread);
}

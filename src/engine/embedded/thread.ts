import { Worker } from 'node:worker_threads';
import { type FromThread, type ThreadData, threadMain, type ToThread } from './thread-main.js';
import { startPGlite } from './thread-pglite.js';
import { createFromTemplate } from './thread-template.js';
import { scheduleUpkeep } from './thread-upkeep.js';

// Source text, because no one file could be loaded from the ESM build, the CommonJS build and TypeScript under Jest.
const SOURCE = `
  const { parentPort, workerData } = require('node:worker_threads');
  const requireFromPackage = require('node:module').createRequire(workerData.packageFile);
  (${String(threadMain)})(parentPort, workerData, requireFromPackage, ${[startPGlite, createFromTemplate, scheduleUpkeep].join()});`;

export interface Client {
  /** The session is now this client's, and clean. */
  onAdmitted(): void;
  onData(bytes: Uint8Array): void;
  onFailure(error: Error): void;
}

/** PGlite's thread, seen from outside. It has one session, which clients take in turn. */
export class DatabaseThread {
  readonly started: Promise<void>;
  private readonly worker: Worker;
  private readonly exited: Promise<void>;
  private readonly waiting = new Set<Client>();
  private current?: Client;
  private clean = false;
  private failure?: Error;

  constructor(data: ThreadData) {
    // The host's flags, such as loaders and --input-type, are not meant for this thread.
    this.worker = new Worker(SOURCE, { eval: true, execArgv: [], workerData: { ...data, packageFile: thisFile() } });
    this.worker.on('message', (message: FromThread) => this.receive(message));
    this.worker.on('error', (error) => this.stopped(error.message));
    this.exited = new Promise((resolve) => this.worker.once('exit', () => resolve(this.stopped('it was closed'))));
    this.started = new Promise((resolve, reject) => {
      this.worker.once('message', (message: FromThread) => message === 'ready' && resolve());
      this.worker.once('exit', () => reject(this.failure));
    });
  }

  join(client: Client): void {
    if (this.failure) return client.onFailure(this.failure);
    this.waiting.add(client);
    this.admit();
  }

  leave(client: Client): void {
    this.waiting.delete(client);
    if (client !== this.current) return;
    this.current = undefined;
    this.worker.postMessage('reset' satisfies ToThread);
  }

  /** Takes `messages` over: their memory moves to the thread. */
  send(messages: Uint8Array<ArrayBuffer>): void {
    this.worker.postMessage(messages satisfies ToThread, [messages.buffer]);
  }

  close(): Promise<void> {
    this.worker.postMessage('close' satisfies ToThread);
    return this.exited;
  }

  private receive(message: FromThread): void {
    if (message === 'ready') {
      this.clean = true;
      this.admit();
    } else if ('fatal' in message) this.stopped(message.fatal);
    else this.current?.onData(message);
  }

  private admit(): void {
    const [next] = this.waiting;
    if (!this.clean || !next) return;
    this.waiting.delete(next);
    this.clean = false;
    this.current = next;
    next.onAdmitted();
  }

  private stopped(reason: string): void {
    this.failure ??= new Error(`The embedded database has stopped: ${reason}`);
    for (const client of [this.current, ...this.waiting]) client?.onFailure(this.failure);
  }
}

/** This module's path or URL. A stack frame is the one way to it that both module systems share. */
function thisFile(): string {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = 1;
    Error.prepareStackTrace = (_, [frame]) => frame?.getFileName();
    return String(new Error().stack);
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

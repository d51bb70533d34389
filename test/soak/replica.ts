import { openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { forkScript } from '../support/fork.js';
import { until } from '../support/until.js';

/** A process that is started again whenever it ends, as an orchestrator would. */
export class Replica {
  private readonly log: number;
  private child;
  private isReady = false;
  private endingSignal?: string;
  private isDisposed = false;
  private requests = new Map();
  private lastId = 0;

  constructor(
    readonly name,
    private readonly options,
    logDirectory,
    private readonly onCrash,
  ) {
    this.log = openSync(join(logDirectory, `${name}.log`), 'a');
    this.spawn();
  }

  ready() {
    return until(() => this.isReady, { timeoutMs: 120_000, what: `${this.name} to start` });
  }

  /** Rejects with the code `REPLICA_LOST` if the process ends first. */
  async ask(request, ...args): Promise<any> {
    await this.ready();
    const id = ++this.lastId;
    return new Promise((resolve, reject) => {
      this.requests.set(id, { resolve, reject });
      // A failure to send means that it is ending, and that rejects the request.
      this.child.send({ id, request, args }, () => {});
    });
  }

  /** Resolves once its successor is up. */
  async end(signal) {
    this.endingSignal = signal;
    this.isReady = false;
    this.child.kill(signal);
    await this.ready();
  }

  async freeze(ms) {
    this.child.kill('SIGSTOP');
    await sleep(ms);
    this.child.kill('SIGCONT');
  }

  dispose() {
    this.isDisposed = true;
    this.child.kill('SIGKILL');
  }

  private spawn() {
    const child = forkScript('test/soak/replica-main.ts', {}, {
      args: [JSON.stringify(this.options)],
      execArgv: ['--expose-gc'],
      serialization: 'advanced',
      stdio: ['ignore', this.log, this.log, 'ipc'],
    } as any);
    let hasBooted = false;
    child.on('message', (message) => {
      if (message === 'ready') this.isReady = hasBooted = true;
      else this.settle(message);
    });
    child.once('exit', (code, signal) => {
      if (this.isDisposed) return;
      // An app refuses to boot while its database is down.
      if (hasBooted && signal !== this.endingSignal) this.onCrash(`${this.name} ended with ${signal ?? code}`);
      [this.isReady, this.endingSignal] = [false, undefined];
      for (const id of this.requests.keys()) this.settle({ id, error: { code: 'REPLICA_LOST' } });
      this.spawn();
    });
    this.child = child;
  }

  private settle({ id, value, error }: any) {
    const request = this.requests.get(id);
    this.requests.delete(id);
    if (error) request?.reject(Object.assign(new Error(error.message), { code: error.code }));
    else request?.resolve(value);
  }
}

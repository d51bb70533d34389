import { fork } from 'node:child_process';
import { once } from 'node:events';
import pg from 'pg';
import { dropNamespace, freshNamespace } from '../../test/support/namespace.js';
import { CONCURRENCY } from '../workloads.mjs';
import { createApp } from './app.mjs';

/** Module options for each role. */
export const allRoles = (concurrency = CONCURRENCY) => ({ worker: { queues: { default: { concurrency } } } });
export const workerOnly = (concurrency = CONCURRENCY) => ({ ...allRoles(concurrency), tracker: false });
export const TRACKER_ONLY = { worker: false };
export const CLIENT_ONLY = { worker: false, tracker: false };

/** A fresh namespace on the servers, and the replicas that serve it. */
export class Deployment {
  namespace = freshNamespace();
  #queues = new Set();
  #closers = [];

  /** Starts a replica in this process, and resolves to its `FlexiqService`. */
  async local(role = allRoles()) {
    const { queue, close } = await createApp(this.#optionsFor(role));
    this.onRemove(close);
    await queue.runWorker();
    return queue;
  }

  /** Starts a replica in another process, and resolves to a function that makes one of the calls of replica.mjs. */
  async remote({ autoStart = true, ...role }) {
    const child = fork(new URL('replica.mjs', import.meta.url), [JSON.stringify(this.#optionsFor(role))]);
    const exited = once(child, 'exit');
    this.onRemove(() => child.kill('SIGKILL') && exited);
    const died = () => exited.then(([code, signal]) => Promise.reject(new Error(`A replica died: ${signal ?? code}`)));
    const answer = async () => (await Promise.race([once(child, 'message'), died()]))[0].answer;
    const call = (name, argument) => {
      child.send([name, argument]);
      return answer();
    };
    await answer();
    if (autoStart) await call('start');
    return call;
  }

  remotes(count, role) {
    return Promise.all(Array.from({ length: count }, () => this.remote(role)));
  }

  /** A connection of its own to the database, on which the namespace's tables need no prefix. */
  async connect() {
    const client = new pg.Client(process.env.DATABASE_URL);
    await client.connect();
    this.onRemove(() => client.end());
    await client.query(`SET search_path = ${this.namespace}`);
    return client;
  }

  onRemove(close) {
    this.#closers.push(close);
  }

  /** Safe to repeat. */
  async remove() {
    for (const close of this.#closers.splice(0).reverse()) await close();
    const { DATABASE_URL: databaseUrl, AMQP_URL: amqpUrl } = process.env;
    await dropNamespace(this.namespace, { queues: [...this.#queues], databaseUrl, amqpUrl });
  }

  #optionsFor(role) {
    for (const queue of Object.keys(role.worker?.queues ?? {})) this.#queues.add(queue);
    const { DATABASE_URL, AMQP_URL } = process.env;
    return { broker: { url: AMQP_URL }, database: { url: DATABASE_URL }, namespace: this.namespace, ...role };
  }
}

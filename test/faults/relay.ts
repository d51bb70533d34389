import { reportMessages } from '../../src/broker/messages.js';
import { freshNamespace } from '../support/namespace.js';
import { type Fleet, WORKER } from './fleet.js';

const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };

/**
 * Stands between a fleet's trackers and its workers. Each worker has a namespace to itself, so every message between
 * them passes through here, and one job can be given to two workers: a single one would see that it holds it already.
 * With `neverEmpty` it works from copies of the jobs, and leaves the trackers' own queue to fill up.
 */
export async function startRelay(fleet: Fleet, { neverEmpty = false } = {}) {
  fleet.addNamespace(fleet.namespace, ['copies']);
  const channel = await fleet.channel();
  const namespaces: string[] = [];
  let open = true;
  fleet.defer(() => (open = false));

  function send(queue, body) {
    if (open) channel.sendToQueue(queue, body);
  }

  async function intercept(queue, onMessage) {
    await channel.assertQueue(queue, QUORUM);
    await channel.consume(queue, (message) => message && onMessage(message.content), { noAck: true });
  }

  const relay = {
    /** Replace these two to decide what is passed on, and when. */
    onJobs: (body): unknown => relay.toWorker(namespaces.length - 1, body),
    onOutcomes: (body): unknown => relay.toTrackers(body),
    toWorker: (position, body) => send(`${namespaces[position]}.jobs.default`, body),
    toTrackers: (body) => send(`${fleet.namespace}.reports`, body),

    async addWorker(options = {}, tasks = {}) {
      const namespace = freshNamespace();
      fleet.addNamespace(namespace);
      await channel.assertQueue(`${namespace}.jobs.default`, QUORUM);
      namespaces.push(namespace);
      await intercept(`${namespace}.reports`, (body) =>
        reportMessages.read(body)!.packs!.length > 0 ? relay.onOutcomes(body) : relay.toTrackers(body),
      );
      return fleet.start({ ...WORKER, ...options, namespace }, tasks);
    },

    /** Keeps back the next report of outcomes, and resolves to it. */
    holdOutcomes() {
      const passOn = relay.onOutcomes;
      return new Promise((resolve) => {
        relay.onOutcomes = (body) => ((relay.onOutcomes = passOn), resolve(body));
      });
    },
  };
  await channel.assertQueue(`${fleet.namespace}.reports`, QUORUM);
  const source = `${fleet.namespace}.jobs.${neverEmpty ? 'copies' : 'default'}`;
  await intercept(source, (body) => relay.onJobs(body));
  await channel.assertExchange(`${fleet.namespace}.jobs`, 'direct');
  await channel.bindQueue(source, `${fleet.namespace}.jobs`, 'jobs.default');
  return relay;
}

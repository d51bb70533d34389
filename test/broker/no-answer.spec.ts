import { Logger } from '@nestjs/common';
import { RabbitBroker } from '../../src/broker/rabbitmq/rabbit-broker.js';
import { freshNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { hold, onServer, removeNamespace, sendAll, texts } from './fixtures.js';
import { startFrameProxy } from './frame-proxy.js';

const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };
const TIMEOUT_MS = 90_000;

const unavailable = (reason) => ({ code: 'BROKER_UNAVAILABLE', message: expect.stringContaining(reason) });

const logs: string[] = [];
const record = (line) => logs.push(line);
Logger.overrideLogger({ log: record, warn: record, error: record });

/** A test with a broker of its own, behind a proxy. They wait out the real timeouts, so they run side by side. */
function withBroker(name, test) {
  const play = async () => {
    const namespace = freshNamespace();
    const queue = `${namespace}.jobs.a`;
    const proxy = await startFrameProxy(process.env.FLEXIQ_TEST_AMQP_URL);
    const broker = new RabbitBroker({ urls: [proxy.url], namespace });
    const complaints = () => logs.filter((line) => line.includes(`"${queue}" is unavailable`));
    try {
      await broker.connect();
      await test({ broker, proxy, queue, complaints });
    } finally {
      await broker.close();
      await proxy.close();
      await removeNamespace(namespace);
    }
  };
  it.concurrent(name, play, TIMEOUT_MS);
}

async function expectDelivery(broker, deliveries) {
  await sendAll(broker, 'jobs.a', ['job']);
  await until(() => texts(deliveries).includes('job'));
}

describeWith('servers')('the RabbitMQ broker, when a live server leaves something unsaid,', () => {
  // The longest is first, because Jest runs only a few at a time.
  withBroker('rejects a publish that is never confirmed, and reconnects', async ({ broker, proxy, queue }) => {
    void proxy.stallAt('basic.ack');
    const sending = sendAll(broker, 'jobs.a', ['unconfirmed']);
    await expect(sending).rejects.toMatchObject(unavailable(`"${queue}" has not answered`));

    await until(() => proxy.connections === 2 && broker.available);
    await sendAll(broker, 'jobs.a', ['confirmed']);
  });

  for (const [request, reply] of [
    ['declaring', 'queue.declare-ok'],
    ['binding', 'queue.bind-ok'],
  ]) {
    withBroker(`gives up on ${request} a queue to send to, and on nothing else`, async ({ broker, proxy, queue }) => {
      const stalled = proxy.stallAt(reply);
      const sending = sendAll(broker, 'jobs.a', ['refused']).catch((error) => error);
      await stalled;
      expect(await Promise.race([sending, broker.countWaiting('jobs.a')])).toBe(0);
      expect(await sending).toMatchObject(unavailable(`${request} "${queue}" got no answer`));

      await sendAll(broker, 'jobs.a', ['sent']);
      expect(proxy.connections).toBe(1);
    });
  }

  for (const [request, reply] of [
    ['declaring', 'queue.declare-ok'],
    ['consuming', 'basic.consume-ok'],
  ]) {
    withBroker(`starts a consumer over when ${request} its queue hangs`, async ({ broker, proxy, complaints }) => {
      void proxy.stallAt(reply);
      const { consumer, deliveries } = await hold(broker, 'jobs.a', 1);
      await until(() => consumer.live);
      expect(complaints()).toEqual([expect.stringMatching(`${request} .* got no answer`)]);
      await expectDelivery(broker, deliveries);
    });
  }

  withBroker('replaces a consumer whose channel is stuck', async ({ broker, proxy, complaints }) => {
    const { consumer, deliveries } = await hold(broker, 'jobs.a', 1);
    // Checking a queue is a passive declaration.
    await proxy.stallAt('queue.declare-ok');
    await until(() => complaints().length > 0 && consumer.live);
    expect(complaints()).toEqual([expect.stringContaining('checking it got no answer')]);
    await expectDelivery(broker, deliveries);
  });

  withBroker(
    "replaces a queue's only consumer, dropped without notice",
    async ({ broker, proxy, queue, complaints }) => {
      const { consumer, deliveries } = await hold(broker, 'jobs.a', 1);
      await onServer((channel) => recreateUnnoticed(channel, proxy, queue));
      await until(() => complaints().length > 0 && consumer.live);
      // On a slow machine, a check can fall between the deletion and the declaration.
      expect(complaints()).toEqual([expect.stringMatching(/forgotten its consumer|NOT_FOUND/)]);
      await expectDelivery(broker, deliveries);
    },
  );

  withBroker('replaces a dropped consumer once another leaves messages waiting', async ({ broker, proxy, queue }) => {
    const { deliveries } = await hold(broker, 'jobs.a', 1);
    await onServer(async (channel) => {
      await recreateUnnoticed(channel, proxy, queue);
      await channel.prefetch(1);
      await channel.consume(queue, () => {});
      await sendAll(broker, 'jobs.a', ['for the other']);
      await expectDelivery(broker, deliveries);
    });
  });

  for (const [state, bodies] of Object.entries({ idle: [], full: ['held', 'waiting'] })) {
    withBroker(`keeps a consumer that is only ${state}`, async ({ broker, proxy, complaints }) => {
      await sendAll(broker, 'jobs.a', bodies);
      await hold(broker, 'jobs.a', 1);
      const before = proxy.countPassed('queue.declare-ok');
      await until(() => proxy.countPassed('queue.declare-ok') >= before + 3);
      expect([complaints(), proxy.countPassed('basic.consume-ok')]).toEqual([[], 1]);
    });
  }
});

async function recreateUnnoticed(channel, proxy, queue) {
  await Promise.all([proxy.drop('basic.cancel'), channel.deleteQueue(queue)]);
  await channel.assertQueue(queue, QUORUM);
}

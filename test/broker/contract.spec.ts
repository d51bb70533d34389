import { randomBytes } from 'node:crypto';
import { Logger } from '@nestjs/common';
import { InProcessBroker } from '../../src/broker/in-process.js';
import { RabbitBroker } from '../../src/broker/rabbitmq/rabbit-broker.js';
import { freshNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { hold, numbered, overhear, removeNamespace, sendAll, texts } from './fixtures.js';

Logger.overrideLogger(false);

let broker;

describe('the in-process broker', () => {
  beforeEach(() => (broker = new InProcessBroker()).connect());
  afterEach(() => broker.close());
  keepsTheContract();

  it('confirms a report only when it is acknowledged', async () => {
    const { deliveries } = await hold(broker, 'reports', 10);
    let confirmed = false;
    const sending = broker.send('reports', Buffer.from('done')).then(() => (confirmed = true));
    await until(() => deliveries.length === 1);
    expect(confirmed).toBe(false);
    deliveries[0].ack();
    await sending;
  });

  it('rejects a report that is unacknowledged when it closes', async () => {
    const sending = broker.send('reports', Buffer.from('done'));
    await broker.close();
    await expect(sending).rejects.toMatchObject({ code: 'BROKER_UNAVAILABLE' });
  });
});

describeWith('servers')('the RabbitMQ broker', () => {
  let namespace;
  beforeEach(() => {
    namespace = freshNamespace();
    broker = new RabbitBroker({ urls: [process.env.FLEXIQ_TEST_AMQP_URL], namespace });
    return broker.connect();
  });
  afterEach(async () => {
    await broker.close();
    await removeNamespace(namespace);
  });
  keepsTheContract();
});

function keepsTheContract() {
  const waitingBecomes = (count) => until(async () => (await broker.countWaiting('jobs.a')) === count);

  it('keeps messages until there is a consumer, in order and in their own queue', async () => {
    await Promise.all([sendAll(broker, 'jobs.a', numbered(50)), sendAll(broker, 'jobs.b', ['other'])]);
    await waitingBecomes(50);
    const { deliveries, consumer } = await hold(broker, 'jobs.a', 100);
    await until(() => deliveries.length === 50);
    expect(texts(deliveries)).toEqual(numbered(50));
    expect(deliveries.some(({ redelivered }) => redelivered)).toBe(false);
    expect(consumer.live).toBe(true);
    expect(await broker.countWaiting('jobs.b')).toBe(1);
  });

  it('carries any bytes as a report', async () => {
    const bodies = [Buffer.alloc(0), randomBytes(1_000_000)];
    const received = [];
    broker.consume('reports', { prefetch: 1, onDelivery: ({ body, ack }) => (received.push(body), ack()) });
    await sendAll(broker, 'reports', bodies);
    await until(() => received.length === 2);
    expect(received.map((body, index) => body.equals(bodies[index]))).toEqual([true, true]);
  });

  it('delivers one more for each ack, however often it is repeated', async () => {
    await sendAll(broker, 'jobs.a', numbered(10));
    const { deliveries, consumer } = await hold(broker, 'jobs.a', 3);
    await until(() => deliveries.length === 3);
    deliveries[0].ack();
    deliveries[0].ack();
    await until(() => deliveries.length === 4);
    await waitingBecomes(6);
    expect(texts(deliveries)).toEqual(numbered(4));
    expect(consumer.live).toBe(true);
  });

  it('stops deliveries under a backlog without marking any as redelivered, and still takes acks', async () => {
    await sendAll(broker, 'jobs.a', numbered(3_000));
    const deliveries = [];
    while (deliveries.length < 3_000) {
      const before = deliveries.length;
      const onDelivery = (each) => (deliveries.push(each), each.ack());
      const consumer = broker.consume('jobs.a', { prefetch: 20, onDelivery });
      await until(() => deliveries.length >= Math.min(before + 500, 3_000), { intervalMs: 1 });
      await consumer.stopDeliveries();
    }
    expect(texts(deliveries).sort()).toEqual(numbered(3_000).sort());
    expect(deliveries.filter(({ redelivered }) => redelivered).length).toBe(0);
  });

  it('shares a queue between consumers', async () => {
    const holders = [await hold(broker, 'jobs.a', 10), await hold(broker, 'jobs.a', 10)];
    await sendAll(broker, 'jobs.a', numbered(6));
    await until(() => holders.flatMap(({ deliveries }) => deliveries).length === 6);
    expect(holders.map(({ deliveries }) => deliveries.length)).toEqual([3, 3]);
  });

  it.each([
    ['consuming', false],
    ['stopped', true],
  ])('redelivers only what was unacknowledged when a %s consumer closed', async (_, stopped) => {
    await sendAll(broker, 'jobs.a', numbered(2_000));
    const first = await hold(broker, 'jobs.a', 2_000);
    await until(() => first.deliveries.length === 2_000);
    if (stopped) await first.consumer.stopDeliveries();
    for (const delivery of first.deliveries.slice(2)) delivery.ack();
    await first.consumer.close();
    first.deliveries[0].ack();
    expect(first.consumer.live).toBe(false);

    const { deliveries } = await hold(broker, 'jobs.a', 2_000);
    await until(() => deliveries.length >= 2);
    await sendAll(broker, 'jobs.a', ['last']);
    await until(() => texts(deliveries).includes('last'));
    expect(deliveries.length).toBe(3);
    expect(texts(deliveries.filter(({ redelivered }) => redelivered)).sort()).toEqual(['0', '1']);
  });

  it('consumes only once prepare has succeeded', async () => {
    await sendAll(broker, 'jobs.a', ['job']);
    let failing = true;
    const prepare = async () => {
      if (failing) throw new Error('not yet');
    };
    const { deliveries, consumer } = await hold(broker, 'jobs.a', 1, { prepare });
    expect(consumer.live).toBe(false);
    await waitingBecomes(1);
    failing = false;
    await until(() => deliveries.length === 1 && consumer.live);
  });

  it('closes while a prepare hangs', async () => {
    let consumer;
    await new Promise((entered) => {
      consumer = broker.consume('jobs.a', { prefetch: 1, onDelivery() {}, prepare: () => new Promise(entered) });
    });
    await broker.close();
    await consumer.ready;
    expect(consumer.live).toBe(false);
  });

  it('broadcasts to whoever listens to the topic at that moment', async () => {
    await broker.broadcast('ended', Buffer.from('too early'));
    const both = await overhear(broker, ['ended', 'worker.1']);
    const one = await overhear(broker, ['ended']);
    await broker.broadcast('worker.1', Buffer.from('worker'));
    await broker.broadcast('ended', Buffer.from('ended'));
    await until(() => both.messages.length === 2 && one.messages.length === 1);

    await one.subscription.close();
    await broker.broadcast('ended', Buffer.from('late'));
    await until(() => both.messages.length === 3);
    expect(both).toMatchObject({ messages: ['worker', 'ended', 'late'], starts: 1 });
    expect(one).toMatchObject({ messages: ['ended'], starts: 1 });
  });

  it('broadcasts while listeners come and go', async () => {
    const steady = await overhear(broker, ['ended']);
    let sent = 0;
    for (let round = 0; round < 10; round++) {
      const closing = (await overhear(broker, ['ended'])).subscription.close();
      for (const end = sent + 10; sent < end; sent++) await broker.broadcast('ended', Buffer.from(String(sent)));
      await closing;
    }
    await until(() => steady.messages.length === sent);
    expect(steady.messages).toEqual(numbered(sent));
  });

  it('is unavailable once it is closed, and says so', async () => {
    const { consumer } = await hold(broker, 'jobs.a', 1);
    const changes = [];
    broker.onAvailability((available) => changes.push(available));
    broker.onAvailability(() => changes.push('removed'))();
    expect(broker.available).toBe(true);
    await Promise.all([broker.close(), broker.close()]);

    const late = await hold(broker, 'jobs.a', 1);
    expect([changes, broker.available, consumer.live, late.consumer.live]).toEqual([[false], false, false, false]);
    const body = Buffer.from('late');
    for (const publish of [
      () => broker.send('jobs.a', body),
      () => broker.broadcast('ended', body),
      () => broker.emit('x', body),
    ]) {
      await expect(publish()).rejects.toMatchObject({ code: 'BROKER_UNAVAILABLE' });
    }
  });
}

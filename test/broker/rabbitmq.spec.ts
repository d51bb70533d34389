import { once } from 'node:events';
import { jest } from '@jest/globals';
import { Logger } from '@nestjs/common';
import { RabbitBroker } from '../../src/broker/rabbitmq/rabbit-broker.js';
import { forkScript } from '../support/fork.js';
import { freshNamespace } from '../support/namespace.js';
import { startProxy } from '../support/proxy.js';
import { describeWith } from '../support/requirements.js';
import { startRabbitMq } from '../support/servers/rabbitmq.js';
import { until } from '../support/until.js';
import { hold, onServer, overhear, removeNamespace, sendAll, texts } from './fixtures.js';

const UNAVAILABLE = { code: 'BROKER_UNAVAILABLE' };

let namespace;
let broker;
let logs;

async function connect(urls, socketOptions) {
  broker = new RabbitBroker({ urls, socketOptions, namespace });
  await broker.connect();
}

beforeEach(() => {
  namespace = freshNamespace();
  logs = [];
  const record = (line) => logs.push(line);
  Logger.overrideLogger({ log: record, warn: record, error: record });
});

describeWith('servers')('the RabbitMQ broker', () => {
  let proxy;

  beforeEach(async () => (proxy = await startProxy(process.env.FLEXIQ_TEST_AMQP_URL)));
  afterEach(async () => {
    jest.useRealTimers();
    await broker?.close();
    await proxy.close();
    await removeNamespace(namespace);
  });

  it('emits persistent JSON events to a topic exchange', async () => {
    await connect([proxy.url]);
    const event = await onServer(async (channel) => {
      const { queue } = await channel.assertQueue('', { exclusive: true });
      await channel.bindQueue(queue, `${namespace}.events`, 'flexiq.run.*');
      await broker.emit('flexiq.run.failed', Buffer.from('{}'));
      return until(() => channel.get(queue));
    });
    expect(String(event.content)).toBe('{}');
    expect(event.properties).toMatchObject({ contentType: 'application/json', deliveryMode: 2 });
  });

  it('resumes everything after an outage, which it logs once and without the password', async () => {
    await connect([proxy.url]);
    let prepared = 0;
    const { consumer, deliveries } = await hold(broker, 'jobs.a', 1, { prepare: async () => prepared++ });
    const heard = await overhear(broker, ['ended']);
    await sendAll(broker, 'jobs.a', ['held']);
    await until(() => deliveries.length === 1);

    proxy.refuse();
    await until(() => !broker.available && !consumer.live && !heard.subscription.live);
    await expect(sendAll(broker, 'jobs.a', ['refused'])).rejects.toMatchObject(UNAVAILABLE);
    proxy.restore();
    await until(() => broker.available && deliveries.length === 2 && heard.starts === 2);

    deliveries[0].ack();
    await sendAll(broker, 'jobs.a', ['next']);
    await broker.broadcast('ended', Buffer.from('heard'));
    await until(() => heard.messages.length === 1);
    await until(async () => (await broker.countWaiting('jobs.a')) === 1);
    expect(deliveries.map(({ redelivered }) => redelivered)).toEqual([false, true]);
    expect(prepared).toBe(2);
    expect(logs).toEqual([
      expect.stringContaining(`RabbitMQ at 127.0.0.1:${proxy.port} is unavailable`),
      expect.stringContaining(`RabbitMQ at 127.0.0.1:${proxy.port} is back`),
    ]);
    expect(logs.join()).not.toContain('guest');
  });

  it('rejects a publish whose confirm is lost', async () => {
    await connect([proxy.url]);
    void proxy.cutAfter('doomed');
    await expect(sendAll(broker, 'jobs.a', ['doomed'])).rejects.toMatchObject(UNAVAILABLE);
    await until(() => broker.available);
  });

  it('gives up on a silent handshake, and connects later', async () => {
    proxy.blackHole();
    await connect([proxy.url], { timeout: 300 });
    expect(broker.available).toBe(false);
    expect(logs).toEqual([expect.stringContaining('ETIMEDOUT')]);
    proxy.restore();
    await until(() => broker.available);
  });

  it('says that a password was refused, without showing it', async () => {
    await connect([Object.assign(new URL(proxy.url), { password: 'hunter2' }).href]);
    expect(logs).toEqual([expect.stringContaining('ACCESS_REFUSED')]);
    expect(logs.join()).not.toContain('hunter2');
  });

  it('replaces a connection that has gone silent', async () => {
    await connect([`${proxy.url}?heartbeat=1`]);
    proxy.silence();
    await expect(sendAll(broker, 'jobs.a', ['lost'])).rejects.toMatchObject(UNAVAILABLE);
    await until(() => broker.available);
    expect(logs[0]).toContain('Heartbeat timeout');
  });

  it('uses whichever node answers', async () => {
    const other = await startProxy(process.env.FLEXIQ_TEST_AMQP_URL);
    try {
      other.refuse();
      await connect([proxy.url, other.url]);
      expect([broker.available, logs]).toEqual([true, []]);
      other.restore();
      proxy.refuse();
      await until(() => logs.length === 2 && broker.available);
      await sendAll(broker, 'jobs.a', ['job']);
    } finally {
      await other.close();
    }
  });

  it('declares a deleted queue again to send to it', async () => {
    await connect([proxy.url]);
    await sendAll(broker, 'jobs.a', ['deleted']);
    await onServer((channel) => channel.deleteQueue(`${namespace}.jobs.a`));
    await sendAll(broker, 'jobs.a', ['one', 'two']);
    const { deliveries } = await hold(broker, 'jobs.a', 5);
    await until(() => deliveries.length === 2);
    expect(texts(deliveries)).toEqual(['one', 'two']);
  });

  it('consumes again from a queue that was deleted', async () => {
    await connect([proxy.url]);
    let prepared = 0;
    const { deliveries } = await hold(broker, 'jobs.a', 1, { prepare: async () => prepared++ });
    await onServer((channel) => channel.deleteQueue(`${namespace}.jobs.a`));
    await until(() => prepared === 2);
    await sendAll(broker, 'jobs.a', ['job']);
    await until(() => deliveries.length === 1);
    expect(logs[0]).toContain(`"${namespace}.jobs.a" is unavailable: the server cancelled its consumer`);
  });

  it('recovers from deleted exchanges, which close the publishing channel alone', async () => {
    jest.useFakeTimers({ advanceTimers: true, doNotFake: ['nextTick', 'setImmediate', 'performance'] });
    await connect([`${proxy.url}?heartbeat=0`]);
    const heard = await overhear(broker, ['ended']);
    await sendAll(broker, 'jobs.a', ['before']);
    await onServer(async (channel) => {
      for (const name of ['jobs', 'control']) await channel.deleteExchange(`${namespace}.${name}`);
    });
    await expect(broker.broadcast('ended', Buffer.from('lost'))).rejects.toMatchObject(UNAVAILABLE);
    await until(() => broker.available);

    await sendAll(broker, 'jobs.a', ['after']);
    await until(async () => (await broker.countWaiting('jobs.a')) === 2);
    jest.advanceTimersToNextTimer();
    await until(() => broker.broadcast('ended', Buffer.from('heard')).then(() => heard.messages.length > 0));
  });

  it('keeps serving other queues when one exists with other arguments', async () => {
    await onServer((channel) => channel.assertQueue(`${namespace}.jobs.b`));
    await connect([proxy.url]);
    const [refused, sent] = await Promise.allSettled(['jobs.b', 'jobs.a'].map((to) => sendAll(broker, to, ['job'])));
    expect(refused.reason.message).toContain('x-queue-type');
    expect(sent.status).toBe('fulfilled');

    const { consumer } = await hold(broker, 'jobs.b', 1);
    expect([consumer.live, logs]).toEqual([false, [expect.stringContaining('x-queue-type')]]);
    await onServer((channel) => channel.deleteQueue(`${namespace}.jobs.b`));
    await until(() => consumer.live);
  });

  it.each(['blackHole', 'refuse'])('leaves no handle open when it closes during a %s', async (fault) => {
    const child = forkScript('test/broker/send-and-close.ts', {
      URL: `${proxy.url}?heartbeat=0`,
      NAMESPACE: namespace,
    });
    await once(child, 'message');
    proxy[fault]();
    child.send('close');
    const [[outcome], [exitCode]] = await Promise.all([once(child, 'message'), once(child, 'exit')]);
    expect([outcome, exitCode]).toEqual(['BROKER_UNAVAILABLE', 0]);
  });
});

describeWith('private servers')('the RabbitMQ broker, under a memory alarm', () => {
  let server;

  beforeAll(async () => (server = await startRabbitMq()), 120_000);
  afterAll(async () => {
    await broker?.close();
    await server.dispose();
  });

  it('refuses to publish, keeps consuming, and recovers', async () => {
    await connect([server.url]);
    await sendAll(broker, 'jobs.a', ['one', 'two']);
    const { deliveries } = await hold(broker, 'jobs.a', 1);

    await server.ctl('set_vm_memory_high_watermark', 0);
    // The server tells a connection only once it has published.
    const refusal = await until(() =>
      sendAll(broker, 'jobs.b', ['job']).then(
        () => undefined,
        (error) => error,
      ),
    );
    expect(refusal).toMatchObject(UNAVAILABLE);
    expect(broker.available).toBe(false);
    deliveries[0].ack();
    await until(() => deliveries.length === 2);

    await server.ctl('set_vm_memory_high_watermark', 0.4);
    await until(() => broker.available);
    await sendAll(broker, 'jobs.a', ['three']);
    expect(logs).toEqual([expect.stringContaining('low on memory'), expect.stringContaining('is back')]);
  });
});

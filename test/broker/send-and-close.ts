import { Logger } from '@nestjs/common';
import { RabbitBroker } from '../../src/broker/rabbitmq/rabbit-broker.js';

// A process that must end by itself once it has closed its broker.
Logger.overrideLogger(false);
const broker = new RabbitBroker({ urls: [process.env.URL], namespace: process.env.NAMESPACE });
const consumer = broker.consume('jobs.a', { prefetch: 1, onDelivery() {} });
await Promise.all([broker.connect(), consumer.ready, broker.listen(['ended'], { onMessage() {} }).ready]);
process.send('connected');
process.once('message', async () => {
  const sending = broker.send('jobs.a', Buffer.from('job')).catch((error) => error.code);
  await broker.close();
  process.send(await sending, () => process.disconnect());
});

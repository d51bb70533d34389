import { connect } from 'amqplib';
import { dropNamespace } from '../support/namespace.js';

export const texts = (deliveries) => deliveries.map(({ body }) => String(body));

export const numbered = (count) => Array.from({ length: count }, (_, index) => String(index));

export const sendAll = (broker, address, bodies) =>
  Promise.all(bodies.map((body) => broker.send(address, Buffer.from(body))));

/** A consumer that keeps its deliveries and acknowledges none. */
export async function hold(broker, address, prefetch, options = {}) {
  const deliveries = [];
  const consumer = broker.consume(address, { prefetch, onDelivery: (each) => deliveries.push(each), ...options });
  await consumer.ready;
  return { consumer, deliveries };
}

export async function overhear(broker, topics) {
  const heard = { messages: [], starts: 0 };
  const subscription = broker.listen(topics, {
    onMessage: (body) => heard.messages.push(String(body)),
    onListening: () => heard.starts++,
  });
  await subscription.ready;
  return Object.assign(heard, { subscription });
}

/** Works on the shared RabbitMQ as another program would. */
export async function onServer(work) {
  const connection = await connect(process.env.FLEXIQ_TEST_AMQP_URL);
  try {
    return await work(await connection.createChannel());
  } finally {
    await connection.close();
  }
}

export const removeNamespace = (namespace) => dropNamespace(namespace, { queues: ['a', 'b'] });

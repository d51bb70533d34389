import { randomUUID } from 'node:crypto';
import { connect } from 'amqplib';
import { query } from './servers/postgres.js';

export const freshNamespace = () => `test_${randomUUID().slice(0, 8)}`;

/** Removes what a namespace left on servers that outlive the test. AMQP cannot list queues, so name any but `default`. */
export async function dropNamespace(
  namespace,
  { queues = [], databaseUrl = process.env.FLEXIQ_TEST_DATABASE_URL, amqpUrl = process.env.FLEXIQ_TEST_AMQP_URL } = {},
) {
  await query(databaseUrl, `DROP SCHEMA IF EXISTS "${namespace}" CASCADE`);
  const connection = await connect(amqpUrl);
  try {
    const channel = await connection.createChannel();
    const addresses = ['reports', ...['default', ...queues].map((queue) => `jobs.${queue}`)];
    for (const address of addresses) await channel.deleteQueue(`${namespace}.${address}`);
    for (const exchange of ['jobs', 'control', 'events']) await channel.deleteExchange(`${namespace}.${exchange}`);
  } finally {
    await connection.close();
  }
}

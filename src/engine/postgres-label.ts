import pg from 'pg';

/** Names a server for a message, without its credentials. The driver settles what the options leave out. */
export function postgresLabel({ url, host, port }: { url?: string; host?: string; port?: number }): string {
  const client = new pg.Client({ connectionString: url, host, port });
  return `PostgreSQL at ${client.host}:${client.port}`;
}

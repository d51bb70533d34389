// Starts a server and waits to be killed.
import { startPostgres } from './servers/postgres.js';

const { port, directory } = await startPostgres();
process.on('message', () => {}).send({ port, directory });

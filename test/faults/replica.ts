// One replica of an app, in a process of its own. See `Fleet.fork`.
import { Logger } from '@nestjs/common';
import { startFlexiq } from '../support/apps.js';
import { Journal } from './journal.js';
import { createTasks, fanOutOf } from './tasks.js';

const { name: replica, journalPath, options, submit } = JSON.parse(process.env.REPLICA!);
const journal = new Journal(journalPath);
const { queue, close } = await startFlexiq({ ...options, autoStart: false }, createTasks(journal, replica));

const record = (level) => (message) => journal.write({ event: 'log', replica, line: `${level}: ${message}` });
Logger.overrideLogger({ log: record('log'), warn: record('warn'), error: record('error') });

// Nest's own hook ends by raising the signal again, which would hide a handle that was left open.
process.once('SIGTERM', () => {
  journal.write({ event: 'closing', replica });
  void close();
});

await queue.runWorker();
journal.write({ event: 'ready', replica });
if (submit) await fanOutOf(queue, 'double').submit(submit);

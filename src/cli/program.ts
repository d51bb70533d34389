import { createRequire } from 'node:module';
import { Command, InvalidArgumentError, Option } from 'commander';
import { validate as isUuid } from 'uuid';
import { RUN_STATES } from '../workflow/state.js';
import { EXIT_CODES } from './exit-codes.js';
import { printable } from './terminal.js';

const ENVIRONMENT = `
Environment:
  DATABASE_URL      the app's PostgreSQL: postgres://user:password@host:5432/database
  FLEXIQ_NAMESPACE  the app's "namespace" option (default: flexiq)
  AMQP_URL          the app's RabbitMQ; optional, it lets workers hear of a cancel at once`;

const EXAMPLES = `
Examples:
  flexiq runs --state failed       find the run
  flexiq show <run>                see how far it got, and what failed and why
  flexiq show <run> 'process[17]'  see one child's arguments and stack
  flexiq retry <run> --watch       resume it, and follow it to its end`;

const WATCH_EXITS = `
Exit code:
  ${EXIT_CODES.completed} if the run completed, ${EXIT_CODES.failed} if it failed, ${EXIT_CODES.cancelled} if it was cancelled, ${EXIT_CODES.error} if it could not be watched`;

/** Each command is loaded when it is called, so that none waits for what only another needs. */
export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('nestjs-flexiq/package.json') as { version: string };
  const program = new Command('flexiq')
    .description('Inspect and steer the runs of nestjs-flexiq.')
    .version(version)
    .configureOutput({ outputError: (text, write) => write(text.split('\n').map(printable).join('\n')) })
    .showHelpAfterError('Add --help for usage.')
    .addHelpText('after', EXAMPLES)
    .addHelpText('afterAll', ENVIRONMENT);
  const json = (what = 'print JSON') => new Option('--json', what);
  const ofRun = (name: string) => program.command(name).argument('<run>', 'the id of the run');

  program
    .command('runs')
    .description('list runs, newest first')
    .option('--name <workflow>', 'only runs of this workflow')
    .addOption(new Option('--state <state>', 'only runs in this state').choices(RUN_STATES))
    .option('--key <key>', 'only runs with this idempotency key')
    .option('--parent <run>', 'the child runs of this run', runId)
    .option('--before <run>', 'only runs older than this one', runId)
    .option('--limit <count>', 'how many to list', wholeNumber(1, 1_000), 20)
    .addOption(json())
    .action(async (flags) => (await import('./commands/runs.js')).runs(flags));

  ofRun('show')
    .description("show a run's steps and failures, or one node's values and stack")
    .argument('[node]', "a step's name, or a child's such as 'process[17]'")
    .addOption(json())
    .action(async (run, node, flags) => (await import('./commands/show.js')).show(run, node, flags));

  ofRun('watch')
    .description('follow a run until it ends; the exit code tells how it did')
    .addOption(json('print a line of JSON at each change'))
    .addHelpText('after', WATCH_EXITS)
    .action(async (run, flags) => (await import('./commands/watch.js')).watch(run, flags));

  program
    .command('queues')
    .description("show each queue's backlog and live workers")
    .addOption(json())
    .action(async (flags) => (await import('./commands/queues.js')).queues(flags));

  ofRun('retry')
    .description("run an ended run's failed and cancelled nodes again")
    .option('--watch', 'then follow the run, as "watch" does')
    .addOption(json())
    .action(async (run, flags) => (await import('./commands/retry.js')).retry(run, flags));

  ofRun('cancel')
    .description('cancel a run; a second time, its "always" steps too')
    .addOption(json())
    .action(async (run, flags) => (await import('./commands/cancel.js')).cancel(run, flags));

  program
    .command('dashboard')
    .description('serve the dashboard, to this machine only')
    .option('--port <port>', 'the port to listen on; 0 for any free one', wholeNumber(0, 65_535), 4_780)
    .action(async (flags) => (await import('./commands/dashboard.js')).dashboard(flags));

  program
    .command('migrate')
    .description("create or update flexiq's tables")
    .option('--sql', 'print the SQL, and connect to nothing')
    .addOption(
      new Option('--from <version>', 'print only the SQL that follows this version')
        .argParser(wholeNumber(0, 1_000))
        .implies({ sql: true }),
    )
    .addOption(json().conflicts(['sql', 'from']))
    .action(async (flags) => (await import('./commands/migrate.js')).migrate(flags));

  return program;
}

function runId(text: string): string {
  if (isUuid(text.trim())) return text;
  throw new InvalidArgumentError('It must be the whole id of a run.');
}

function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\s*\d+\s*$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

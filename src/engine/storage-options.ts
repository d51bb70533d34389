import type { DataSourceOptions } from 'typeorm';
import * as v from 'valibot';
import { anyObject, checkOptions, optionsOf, type Rule } from '../base/check.js';
import { FlexiqError } from '../base/errors.js';
import { callback, flag, integer, oneOf, timerMs } from '../base/rules.js';

// Extracted, because TypeORM 0.3 and 1.x give this type different names.
type PostgresOptions = Extract<DataSourceOptions, { type: 'postgres' }>;

/** The part of TypeORM's PostgreSQL options that says how to connect. The module sets the rest. */
export type DatabaseSettings = Partial<Pick<PostgresOptions, keyof typeof connectionEntries>>;

export type StorageSettings =
  | { kind: 'servers'; broker: { urls: string[]; socketOptions?: object }; database: DatabaseSettings }
  | { kind: 'embedded'; directory: string }
  | { kind: 'memory' };

export const MODULE_PLACE = 'of FlexiqModule';

function url(scheme: RegExp, example: string): Rule<string> {
  const rule = `a URL like "${example}". If it comes from the environment, check that the variable is set`;
  return v.pipe(
    v.string(rule),
    v.trim(),
    v.regex(scheme, rule),
    v.regex(/^(?!.*,\s*\w+:\/\/)/, 'one URL, not several joined by commas. A cluster of brokers is an array'),
    // A PostgreSQL URL for a Unix socket has no host, which `URL` does not allow after a user.
    v.check(
      (text) => URL.canParse(text.replace('@/', '@localhost/')),
      'a well-formed URL, with any of / ? # in its password percent-encoded',
    ),
  );
}

export const brokerUrl = url(/^amqps?:\/\//i, 'amqp://user:password@host:5672');
export const databaseUrl = url(/^postgres(ql)?:\/\//i, 'postgres://user:password@host:5432/database');

const brokerUrls = v.lazy((input): Rule<string[]> =>
  Array.isArray(input)
    ? v.pipe(v.array(brokerUrl), v.nonEmpty('a URL, or a list of at least one'))
    : v.pipe(
        brokerUrl,
        v.transform((one) => [one]),
      ),
);

const text = v.pipe(v.string('a string'), v.nonEmpty('a string that is not empty'));
const passedOn = v.optional(v.unknown());

const connectionEntries = {
  type: v.optional(oneOf(['postgres'])),
  url: v.optional(databaseUrl),
  host: v.optional(text),
  port: v.optional(integer(1, 65_535)),
  username: v.optional(text),
  password: v.optional(v.union([v.string(), callback()], 'a string, or a function that gives one')),
  database: v.optional(text),
  ssl: v.optional(v.union([flag, anyObject()], 'true, false or an object of TLS options')),
  applicationName: v.optional(text),
  poolSize: v.optional(integer(1)),
  connectTimeoutMS: v.optional(timerMs()),
  maxQueryExecutionTime: v.optional(timerMs()),
  extra: v.optional(anyObject("an object of the pg driver's options")),
  poolErrorHandler: v.optional(callback()),
  logging: passedOn,
  logger: passedOn,
  logNotifications: v.optional(flag),
  driver: passedOn,
  nativeDriver: passedOn,
};

const REFUSED = {
  schema: 'the "namespace" option names the schema',
  replication: 'a run must be read where it is written. Give the URL of the primary',
  ...Object.fromEntries(
    ['name', 'entities', 'autoLoadEntities', 'subscribers', 'migrations', 'migrationsRun', 'migrationsTableName']
      .concat('synchronize', 'dropSchema', 'entityPrefix', 'namingStrategy', 'isolationLevel', 'cache')
      .map((option) => [option, 'the module has its own DataSource and tables. Give only what it needs to connect']),
  ),
};

const databaseOptions = v.lazy((input) =>
  optionsOf(
    {
      ...connectionEntries,
      // With neither, the driver would quietly try localhost.
      url: (input as DatabaseSettings | null)?.host === undefined ? databaseUrl : connectionEntries.url,
    },
    REFUSED,
  ),
) as Rule<DatabaseSettings>;

const storageOptions = optionsOf({
  broker: v.optional(optionsOf({ url: brokerUrls, socketOptions: v.optional(anyObject()) })),
  database: v.optional(databaseOptions),
  embedded: v.optional(optionsOf({ directory: v.optional(text) })),
});

/** Picks the engine. No mistake in these options may end on the embedded one. */
export function resolveStorage(options: { broker?: unknown; database?: unknown; embedded?: unknown }): StorageSettings {
  const { broker, database, embedded } = checkOptions(storageOptions, options, MODULE_PLACE);
  if (embedded && (broker || database)) {
    throw refuse(`both "embedded" and "${broker ? 'broker' : 'database'}". Give "embedded" or the servers, not both.`);
  }
  if (broker && database) {
    const { url: urls, ...rest } = broker;
    return { kind: 'servers', broker: { urls, ...rest }, database };
  }
  if (broker || database) {
    const [given, missing] = broker ? ['broker', 'database'] : ['database', 'broker'];
    throw refuse(`"${given}" but no "${missing}". Add ${missing}: { url }, or leave out both for the embedded engine.`);
  }
  if (!embedded && process.env.NODE_ENV?.trim().toLowerCase() === 'production') {
    throw refuse(
      'no "broker" and "database", and NODE_ENV is production. Add broker: { url } and database: { url }, ' +
        'or embedded: { directory } to run one process with no servers.',
    );
  }
  return { kind: 'embedded', directory: embedded?.directory ?? '.flexiq' };
}

function refuse(what: string): FlexiqError {
  return new FlexiqError('INVALID_OPTIONS', `FlexiqModule got ${what}`);
}

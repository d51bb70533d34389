import { findBinary } from './servers/binaries.js';

const hasServerUrls = () => Boolean(process.env.FLEXIQ_TEST_DATABASE_URL && process.env.FLEXIQ_TEST_AMQP_URL);

/** Debian's packages, each with a program that shows that it is there. */
const PROGRAMS = {
  postgresql: 'initdb',
  'rabbitmq-server': 'rabbitmq-server',
  pgbouncer: 'pgbouncer',
  chromium: 'chromium',
};

/** What a test can ask for, and the packages that give it. */
const REQUIREMENTS = {
  /** The servers at FLEXIQ_TEST_DATABASE_URL and FLEXIQ_TEST_AMQP_URL, which all test files share. */
  servers: () => (hasServerUrls() ? [] : REQUIREMENTS['private servers']()),
  /** Servers that the test starts itself, to disturb them. */
  'private servers': () => ['postgresql', 'rabbitmq-server'],
  /** The PgBouncer at FLEXIQ_TEST_PGBOUNCER_URL. */
  pgbouncer: () => [...REQUIREMENTS.servers(), 'pgbouncer'],
  chromium: () => ['chromium'],
};

export function missingPackages(requirements = Object.keys(REQUIREMENTS)) {
  const packages = new Set(requirements.flatMap((requirement) => REQUIREMENTS[requirement]()));
  return [...packages].filter((name) => !findBinary(PROGRAMS[name]));
}

/** Says which tests cannot run here and how to change that; nothing if all can. */
export function skipNotice() {
  const unmet = Object.keys(REQUIREMENTS).filter((requirement) => missingPackages([requirement]).length > 0);
  if (unmet.length === 0) return undefined;
  return (
    `Skipped the tests that need: ${unmet.join(', ')}.\n` +
    `To run them: sudo apt-get install ${missingPackages().join(' ')}\n` +
    'Elsewhere than on Debian, put those programs on the PATH, or set FLEXIQ_TEST_BIN to a conda-forge prefix with them.'
  );
}

/** `describe`, skipped where something is missing: `describeWith('servers', 'chromium')('the dashboard', () => {})`. */
export function describeWith(...requirements) {
  return missingPackages(requirements).length === 0 ? describe : describe.skip;
}

// What each control over a fan-out costs, and how well it does its job: npm run bench:features -- --help
import { costCases } from './features/cost.mjs';
import { behindBacklog, besideCapped, cancelAndRetry, overtaking } from './features/fairness.mjs';
import { capUse, rateUse } from './features/limits.mjs';
import { streamMemory } from './features/stream.mjs';
import { runSuite } from './suite/run-suite.mjs';

await runSuite('bench:features', {
  ...costCases,
  'cap-use': capUse,
  'rate-use': rateUse,
  'behind-backlog': behindBacklog,
  overtaking,
  'beside-capped': besideCapped,
  'cancel-retry': cancelAndRetry,
  'stream-memory': streamMemory,
});

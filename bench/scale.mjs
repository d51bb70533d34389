// Whether cost stays flat with width, history and replicas: npm run bench:scale -- --help
import { boot, inProcessEngines } from './scale/boot.mjs';
import { lateReplica, separateRoles, slotUse, threeTrackers } from './scale/fleet.mjs';
import { history, openTransaction } from './scale/history.mjs';
import { idle } from './scale/idle.mjs';
import { backlogView, reading, submitting } from './scale/operations.mjs';
import { million, workerMemory } from './scale/width.mjs';
import { runSuite } from './suite/run-suite.mjs';

await runSuite('bench:scale', {
  million,
  'worker-memory': workerMemory,
  slots: slotUse,
  trackers: threeTrackers,
  'late-replica': lateReplica,
  'separate-roles': separateRoles,
  idle,
  submitting,
  reading,
  backlog: backlogView,
  boot,
  engines: inProcessEngines,
  history,
  'open-transaction': openTransaction,
});

// Whether the peers' `wide` and `many` keep their speed on a database that is full, or that cannot be vacuumed.
import assert from 'node:assert/strict';
import { atLeast, figure } from '../suite/figures.mjs';
import { defineFanOut, measureWorkload, runChecked, warmedUp } from '../suite/runs.mjs';
import { now } from '../suite/timing.mjs';
import { copyRun, vacuum } from './copies.mjs';
import { compareSpeeds, WORKLOADS } from './speeds.mjs';

export const history = {
  title: 'ten million finished nodes stored, against none',
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const [empty, full] = [await warmedUp(await deploy().local()), await warmedUp(await deployment.local())];
    const database = await deployment.connect();

    const nodes = size(10_000_000, 50_000);
    for (const [width, share] of [
      [5_000, 0.9],
      [10, 0.1],
    ]) {
      const { runId } = await runChecked(defineFanOut(full), { width });
      await copyRun(database, runId, Math.ceil((share * nodes) / width));
    }
    await vacuum(database);
    const stored = Number((await database.query('SELECT count(*) FROM nodes')).rows[0].count);
    assert.ok(stored >= nodes);
    yield figure('stored', stored, 'nodes');
    yield* compareSpeeds({ base: empty, other: full, rounds: size(3, 1), target: atLeast(80) });
  },
};

export const openTransaction = {
  title: 'five minutes of load while a transaction stays open, against a fresh namespace',
  onlyWhenNamed: true,
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const loaded = await warmedUp(await deployment.local());
    const holder = await deployment.connect();
    await holder.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()');
    const start = now();

    const checkpoints = size([60, 180, 300], [1]);
    for (const seconds of checkpoints) {
      while (now() - start < seconds * 1000) for (const name of WORKLOADS) await measureWorkload(name, loaded);
      // Its tables have no dead rows yet, so the open transaction does it next to no harm.
      const fresh = deploy();
      const base = await warmedUp(await fresh.local());
      const target = seconds === checkpoints.at(-1) ? atLeast(80) : undefined;
      yield* compareSpeeds({ base, other: loaded, rounds: size(3, 1), prefix: `after ${seconds} s, `, target });
      await fresh.remove();
    }
    await holder.query('COMMIT');
  },
};

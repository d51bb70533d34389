import assert from 'node:assert/strict';
import { scriptOf } from './behaviour.js';

/**
 * Submits a scenario and resolves to the id of its run. It can be repeated after any failure, because `fix`, the path
 * that is this play's own, is also its idempotency key.
 */
export async function submitScenario({ workflows }, dataSource, { steps, input, defaults, submission }, fix) {
  const builder = define(workflows, 'scenario', steps, fix);
  const submit = async (options = {}) =>
    (await builder.submit({ input, idempotencyKey: fix, ...defaults, ...options })).runId;

  if (submission === 'twice') {
    const [first, second] = await Promise.all([submit(), submit()]);
    assert.equal(first, second, 'Two submits with one key made two runs');
    return first;
  }
  if (submission === 'inTransaction') return dataSource.transaction((manager) => submit({ manager }));
  if (submission === 'afterRollback') {
    const rollback = new Error('Rolled back');
    const abandon = async (manager) => {
      await submit({ manager, idempotencyKey: `${fix} rolled back` });
      throw rollback;
    };
    await dataSource.transaction(abandon).catch((error) => {
      if (error !== rollback) throw error;
    });
  }
  return submit();
}

function define(workflows, workflowName, steps, fix) {
  const builder = workflows.define(workflowName);
  for (const step of steps) {
    const { name, kind, task, workflow, script: _script, args = [], ...options } = step;
    const job = () => ({ ...options, args: [...args, { ...scriptOf(step), fix }] });
    if (workflow) builder.fanOut(name, { ...options, workflow: define(workflows, name, workflow, fix) });
    else if (kind === 'step') builder.step(name, task, job());
    else builder[kind](name, { task, ...job() });
  }
  return builder;
}

import { check, checkAmong, checkCause, checkSame } from './expectations.js';
import { ancestorsOf } from './scenarios.js';

const ENDED = ['completed', 'failed', 'cancelled', 'skipped'];

/**
 * Holds an observed run against the interpreter's. `history` says what was done to it: how many `cancels` it may have
 * met since it last started, and whether it was `retried`.
 */
export function verifyRun(run, expected, history, path = '') {
  const isCancelled = run.state === 'cancelled';
  checkAmong(`state of run ${path}`, run.state, [expected.status, ...(history.cancels > 0 ? ['cancelled'] : [])]);
  verifyShape(run, expected, path);
  if (!isCancelled) {
    checkSame(`result of run ${path}`, run.result, expected.result);
    if (run.state === 'failed') checkCause(`error of run ${path}`, run.error, expected.causes);
    else checkSame(`error of run ${path}`, run.error, undefined);
  }

  const plan = expected.nodes.map(({ step }) => step);
  const cutShort = run.steps.filter((step, at) => step.status !== expected.nodes[at].status).map(nameOf);
  for (const [at, node] of run.steps.entries()) {
    const model = expected.nodes[at];
    const where = { ...history, path: path + node.nodeName, deep: run.deep };
    const isCutShort = isCancelled && ancestorsOf([node.nodeName], plan).some((name) => cutShort.includes(name));
    if (isCutShort) verifyCutShort(node, model, run, where);
    else verifyStep(node, model, where);
  }
}

/** What holds however a run ends. */
function verifyShape({ nodes, steps, progress, deep }, expected, path) {
  const names = expected.nodes.flatMap(({ step: { name } }, at) => [
    name,
    ...Array.from({ length: steps[at]?.fanOutCount ?? 0 }, (_, index) => `${name}[${index}]`),
  ]);
  checkSame(`nodes of run ${path}`, nodes.map(nameOf), names);
  for (const node of nodes) checkAmong(`status of ${path}${node.nodeName}`, node.status, ENDED);

  if (!deep && nodes.some((node) => node.childRunId)) return;
  const count = (key, counts) => nodes.reduce((sum, node) => sum + +counts(node) + (node.run?.progress[key] ?? 0), 0);
  checkSame(`progress of run ${path}`, progress, {
    total: count('total', () => true),
    completed: count('completed', ({ status }) => status === 'completed'),
    failed: count('failed', ({ status }) => status === 'failed'),
  });
}

/** A step that a cancellation reached, or that comes after one. */
function verifyCutShort(node, { step }, run, { path, cancels }) {
  const source =
    step.kind === 'fanOut' && run.steps.find(({ nodeName }) => nodeName === (step.itemsFrom ?? step.after[0]));
  const withstands = step.condition === 'always' && (!source || source.status === 'completed');
  const allowed = withstands ? (cancels > 1 ? ENDED : ['completed', 'failed']) : ['cancelled', 'skipped'];
  checkAmong(`status of ${path}`, node.status, allowed);
}

function verifyStep(node, model, where) {
  const { path } = where;
  verifyNode(node, model, model.step, where);
  checkSame(`fanOutCount of ${path}`, node.fanOutCount, model.children?.length);
  for (const { queue, priority } of [node, ...node.children]) {
    checkSame(`queue and priority of ${path}`, [queue, priority], [model.options.queue, model.options.priority]);
  }

  const failedFast = node.status === 'failed';
  for (const child of node.children) {
    const childModel = model.children[child.index];
    const childWhere = { ...where, path: `${path}[${child.index}]`, cancels: where.cancels + +failedFast };
    if (child.run) verifyRun(child.run, childModel.run, childWhere, `${childWhere.path}/`);
    if (!failedFast || child.status !== 'cancelled') verifyNode(child, childModel, model.step, childWhere);
  }
  if (failedFast && model.children) {
    const statuses = node.children.map(({ status }) => status);
    check(statuses.includes('failed'), `children of ${path}`, statuses, 'one that failed');
  }
  if (model.step.concurrency && !where.retried) verifyCapOfChildRuns(node.children, model.step.concurrency, path);
}

function verifyNode(node, model, step, { path, deep, retried }) {
  checkSame(`status of ${path}`, node.status, model.status);
  if (node.status === 'failed') checkCause(`error of ${path}`, node.error, model.causes);
  if (model.attempts && !retried) checkSame(`attempts of ${path}`, node.attempts, model.attempts);
  if (!deep) return;
  checkSame(`result of ${path}`, node.result, model.result);
  if (model.args && !step.stream) checkSame(`arguments of ${path}`, node.args?.slice(0, -1), model.args);
}

function verifyCapOfChildRuns(children, cap, path) {
  const runs = children.flatMap(({ run }) => run ?? []);
  for (const { createdAt } of runs) {
    const open = runs.filter((run) => run.createdAt <= createdAt && createdAt < run.completedAt).length;
    check(open <= cap, `number of child runs of ${path} at once`, open, `at most ${cap}`);
  }
}

/** A retry runs again all that comes after a failure or a cancellation, and nothing else that had completed. */
export function verifyRetry(before, after, expectedBefore) {
  const plan = expectedBefore.nodes.map(({ step }) => step);
  const isUnfinished = ({ status }) => status === 'failed' || status === 'cancelled';
  const redone = before.steps.filter((step) => [step, ...step.children].some(isUnfinished)).map(nameOf);
  const perhapsRedone = expectedBefore.nodes.filter(hidesFailure).map(({ step }) => step.name);

  for (const [at, step] of before.steps.entries()) {
    const ancestors = ancestorsOf(plan[at].after, plan);
    const runsAgain = ancestors.some((name) => redone.includes(name));
    if (!runsAgain && [step.nodeName, ...ancestors].some((name) => perhapsRedone.includes(name))) continue;
    for (const node of redone.includes(step.nodeName) ? step.children : [step, ...step.children]) {
      const now = after.nodes.find(({ nodeName }) => nodeName === node.nodeName);
      if (node.status !== 'completed' || (runsAgain && now?.status !== 'completed')) continue;
      const isKept = +node.completedAt === +now?.completedAt;
      check(isKept !== runsAgain, `${node.nodeName} after the retry`, now, runsAgain ? 'it to run again' : node);
    }
  }
}

/** Whether one of its child runs has a failure at any depth, which a tolerance can keep from showing. */
function hidesFailure({ children = [] }) {
  const hasFailure = (node) => node.status === 'failed' || (node.children ?? node.run?.nodes ?? []).some(hasFailure);
  return children.some((child) => child.run && hasFailure(child));
}

const nameOf = ({ nodeName }) => nodeName;

import { behaviourOf, scriptOf, TASK_OPTIONS } from './behaviour.js';

// The documented behaviour, one step after another, with no queue, clock or store. It shares no code with the engine.
// Where timing decides which failure comes first, `causes` lists all that could.

/** Stands for a rejected `PromiseSettledResult` whose reason is one of `causes`, or anything if there are none. */
export class Rejection {
  readonly status = 'rejected';
  constructor(readonly causes) {}
}

/** How a run must end if nobody cancels it. A run that was retried must end like one whose failures were `isFixed`. */
export function interpret({ steps, input, defaults, hasInput = input !== undefined }, isFixed) {
  const ended = new Map();
  const stepNamed = (name) => steps.find((step) => step.name === name);

  function end(name) {
    if (!ended.has(name)) {
      const step = stepNamed(name);
      const options = optionsOf(step, step.kind === 'fanIn' ? stepNamed(step.after[0]) : {}, defaults);
      ended.set(name, { step, options, causes: [], ...take(step, options, step.after.map(end)) });
    }
    return ended.get(name);
  }

  function take(step, options, predecessors) {
    const causes = predecessors.flatMap((node) => node.causes);
    const runs = { on_success: predecessors.every(isCompleted), on_failure: causes.length > 0, always: true };
    if (!runs[step.condition]) return { status: 'skipped', causes };
    if (step.kind === 'fanOut') {
      if (step.after.length === 0) return fanOut(step, options, input, isFixed);
      const source = end(step.itemsFrom ?? step.after[0]);
      if (!isCompleted(source)) return { status: 'skipped', causes: [...causes, ...source.causes] };
      return fanOut(step, options, source.result, isFixed);
    }
    const given = step.condition === 'on_success' ? predecessors.map((node) => node.result) : predecessors.map(settled);
    const args = step.after.length > 0 ? given : hasInput ? [input] : [];
    return call(step, options, step.name, args, isFixed);
  }

  const nodes = steps.map(({ name }) => end(name));
  const causes = nodes.filter(isFailed).flatMap((node) => node.causes);
  const { result } = nodes.findLast(({ step }) => step.condition === 'on_success');
  return { status: causes.length > 0 ? 'failed' : 'completed', result, causes, nodes };
}

function optionsOf(step, fanOut, defaults) {
  const layers = [
    step,
    TASK_OPTIONS[step.task] ?? {},
    fanOut,
    defaults,
    { queue: 'default', priority: 0, maxRetries: 3 },
  ];
  const first = (option) => layers.find((layer) => layer[option] !== undefined)[option];
  return { queue: first('queue'), priority: first('priority'), maxRetries: first('maxRetries') };
}

function call(step, { maxRetries }, nodeName, given, isFixed) {
  const args = [...given, ...(step.args ?? [])];
  const { failures, fatal, message, result } = behaviourOf(scriptOf(step), nodeName, args, isFixed);
  const attempts = fatal ? 1 : Math.min(failures, maxRetries) + 1;
  if (fatal || failures > maxRetries) return { status: 'failed', args, attempts, causes: [{ nodeName, message }] };
  return { status: 'completed', args, attempts, causes: [], result: result() };
}

/** `children` says how each would end if it got to run, which in a fan-out that fails it need not. */
function fanOut(step, options, items, isFixed) {
  if (!Array.isArray(items)) return { status: 'failed', causes: [{ nodeName: step.name, message: 'array' }] };
  const { batchSize, toleratedFailures, workflow } = step;
  const size = batchSize ?? 1;
  const children = Array.from({ length: Math.ceil(items.length / size) }, (_, index) => {
    const batch = items.slice(index * size, (index + 1) * size);
    const item = batchSize ? batch : batch[0];
    const nodeName = `${step.name}[${index}]`;
    const child = workflow
      ? childRun({ steps: workflow, input: item, hasInput: true, defaults: options }, nodeName, isFixed)
      : call(step, options, nodeName, [item], isFixed);
    return { ...child, batch };
  });

  const perItem = children.flatMap((child) =>
    child.batch.map((_, position) => ({ ...child, result: batchSize ? child.result?.[position] : child.result })),
  );
  if (perItem.filter(isFailed).length > tolerance(toleratedFailures, items.length)) {
    return { status: 'failed', children, causes: children.flatMap((child) => child.causes) };
  }
  const result = perItem.map(toleratedFailures === undefined ? (child) => child.result : settled);
  return { status: 'completed', children, result };
}

function childRun(scenario, nodeName, isFixed) {
  const run = interpret(scenario, isFixed);
  const causes = run.causes.map(({ message }) => ({ nodeName, message }));
  return { status: run.status, result: isCompleted(run) ? run.result : undefined, causes, run };
}

function tolerance(tolerated = 0, itemCount) {
  return typeof tolerated === 'string' ? Math.floor((parseInt(tolerated) * itemCount) / 100) : tolerated;
}

const isCompleted = ({ status }) => status === 'completed';
const isFailed = ({ status }) => status === 'failed';
const settled = (node) =>
  isCompleted(node) ? { status: 'fulfilled', value: node.result } : new Rejection(node.causes);

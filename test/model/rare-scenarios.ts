const step = (name, { script = {}, ...options }: any = {}) => ({
  name,
  kind: 'step',
  after: [],
  condition: 'on_success',
  task: 'plain',
  script: { outcomes: ['succeed'], returns: 'list', length: 2, workMs: 0, ...script },
  ...options,
});

const scenario = (steps, options = {}) => ({ steps, input: [1, 2, 3, 4], defaults: {}, retry: 'later', ...options });
const outlastsCancel = step('slow', { script: { workMs: 1_500 } });
const cancel = { afterMs: 700 };

/** Shapes that the generator draws too seldom for a short test to count on. */
export const rareScenarios = {
  'a fan-out over a failed ancestor, behind a clean-up': scenario([
    step('source', { kind: 'fanOut', script: { outcomes: ['failUntilFixed'] } }),
    step('cleanUp', { after: ['source'], condition: 'always' }),
    step('each', { kind: 'fanOut', after: ['cleanUp'], itemsFrom: 'source' }),
    step('alert', { after: ['each'], condition: 'on_failure' }),
  ]),
  'a clean-up after a step that outlasts its cancellation': scenario(
    [outlastsCancel, step('cleanUp', { after: ['slow'], condition: 'always' })],
    { cancel },
  ),
  'a clean-up of each item of a step that outlasts its cancellation': scenario(
    [outlastsCancel, step('cleanUp', { kind: 'fanOut', after: ['slow'], condition: 'always' })],
    { cancel },
  ),
};

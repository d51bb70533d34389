import type { ChildCounts, RunReport, StepReport } from '../../../client/inspection/run-report.js';
import type { Address } from '../address.js';
import type { Polling, Wire } from '../server.js';

export type FanOut = Wire<StepReport> & { children: ChildCounts };

/** What every part of a run's page draws from. */
export interface Scene {
  report: Wire<RunReport>;
  address: Address;
  polling: Polling;
  /** The one whose children are shown. */
  fanOut?: FanOut;
}

export function pollingOf({ state, retries, progress }: Wire<RunReport>): Polling {
  if (state === 'running') return { everyMs: 2_000 };
  // Handlers that were aborted can still return after the end.
  return { everyMs: 60_000, revision: `${retries} ${progress.completed}` };
}

export function hasChildren(step: Wire<StepReport>): step is FanOut {
  return Boolean(step.children?.total);
}

/** The one in the address, or else the one that an operator has most likely come for. */
export function chosenFanOut({ steps }: Wire<RunReport>, address: Address): FanOut | undefined {
  const fanOuts = steps.filter(hasChildren);
  return (
    fanOuts.find(({ nodeName }) => nodeName === address.step) ??
    fanOuts.find(({ status }) => status === 'failed') ??
    fanOuts.find(({ status }) => status === 'running') ??
    fanOuts.find(({ children }) => children.failed > 0) ??
    fanOuts[0]
  );
}

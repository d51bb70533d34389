import { figure, formatNumber } from '../suite/figures.mjs';
import { measureWorkload } from '../suite/runs.mjs';
import { takingTurns } from '../suite/timing.mjs';
import { workloads } from '../workloads.mjs';

export const WORKLOADS = ['wide', 'many'];

/** The speed of `other` as a share of that of `base`, each a `FlexiqService`, on the peers' workloads. */
export async function* compareSpeeds({ base, other, rounds, prefix = '', target }) {
  for (const name of WORKLOADS) {
    const measures = [base, other].map((queue) => () => measureWorkload(name, queue));
    const [before, after] = await takingTurns(rounds, measures);
    const label = `${prefix}${name}: ${formatNumber(after)} ${workloads[name].unit} against ${formatNumber(before)}`;
    yield figure(label, (100 * after) / before, '%', target);
  }
}

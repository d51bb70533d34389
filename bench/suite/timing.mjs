/** Milliseconds on a clock that all the processes of a machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function timeOf(work) {
  const start = now();
  await work();
  return now() - start;
}

/** The time of each of `count` calls, one after another. */
export async function timesOf(count, work) {
  const times = [];
  while (times.length < count) times.push(await timeOf(work));
  return times;
}

export const medianTime = async (count, work) => median(await timesOf(count, work));

/** The median of each measure. They take turns, so that a noisy moment falls on all of them. */
export async function takingTurns(rounds, measures) {
  const samples = measures.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [position, measure] of measures.entries()) samples[position].push(await measure());
  }
  return samples.map(median);
}

/** How many of some jobs ran at once on average, from the first start to the last end. */
export function meanOverlap(spans) {
  const busy = spans.reduce((sum, { start, end }) => sum + end - start, 0);
  const first = spans.reduce((earliest, { start }) => Math.min(earliest, start), Infinity);
  const last = spans.reduce((latest, { end }) => Math.max(latest, end), -Infinity);
  return busy / (last - first);
}

export function peakOverlap(spans) {
  const edges = spans.flatMap(({ start, end }) => [
    { at: start, change: 1 },
    { at: end, change: -1 },
  ]);
  let running = 0;
  return edges.sort((a, b) => a.at - b.at).reduce((peak, { change }) => Math.max(peak, (running += change)), 0);
}

import { createHash } from 'node:crypto';

/** Like `Math.random`, but the same for the same seed. */
export function seededRandom(seed) {
  let draws = 0;
  return () => createHash('sha1').update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
}

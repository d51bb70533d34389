const MB = 2 ** 20;

/** Code that is compiled late, and caches that are still filling. */
const ALLOWED_GROWTH_MB = 4;

/** Watches a replica's heap. Work in flight only ever adds to it, so the least of several readings counts. */
export class HeapWatch {
  private readonly early: number[] = [];
  private readonly late: number[] = [];

  constructor(
    private readonly replica,
    private readonly runs,
  ) {}

  /** Reads it, under load, at ten points of the second fifth of the soak and ten of the last. */
  async afterRun(finished) {
    const fifth = Math.ceil((5 * finished) / this.runs);
    if (finished % Math.ceil(this.runs / 50) !== 0) return;
    const readings = { 2: this.early, 5: this.late }[fifth];
    readings?.push((await this.replica.ask('heap')) / MB);
  }

  verdict() {
    const [earlyMb, lateMb] = [Math.min(...this.early), Math.min(...this.late)];
    return { earlyMb, lateMb, hasGrown: lateMb > earlyMb + ALLOWED_GROWTH_MB };
  }
}

import { ALONE, SUSPECT } from '../workflow/interruptions.js';

/** Keeps apart the jobs that may be what has been killing workers, so that the blame falls on the right one. */
export class Quarantine {
  private running = 0;
  private suspectRunning = false;
  /** Jobs that are waiting to run alone, or doing so. Nothing else starts meanwhile, or they would never get to. */
  private solitary = 0;
  private waiters: (() => void)[] = [];

  async run(interruptions: number, work: () => Promise<void>): Promise<void> {
    const alone = interruptions >= ALONE;
    const suspect = interruptions >= SUSPECT;
    if (alone) this.solitary++;
    while (alone ? this.running > 0 : this.solitary > 0 || (suspect && this.suspectRunning)) {
      await new Promise<void>((resolve) => this.waiters.push(resolve));
    }
    this.running++;
    if (suspect) this.suspectRunning = true;
    try {
      await work();
    } finally {
      this.running--;
      if (suspect) this.suspectRunning = false;
      if (alone) this.solitary--;
      for (const wake of this.waiters.splice(0)) wake();
    }
  }
}

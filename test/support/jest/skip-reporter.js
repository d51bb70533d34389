import { skipNotice } from '../requirements.js';

/** Says why tests were skipped. With `CI=true` a skipped test fails the run, so that a green build means all of them. */
export default class SkipReporter {
  #error;

  constructor({ testNamePattern }) {
    // Jest counts the tests that `-t` leaves out as skipped.
    this.isFiltered = Boolean(testNamePattern);
  }

  onRunComplete(_contexts, { numPendingTests: skipped }) {
    if (skipped === 0 || this.isFiltered) return;
    const notice = skipNotice();
    if (notice) console.error(`\n${notice}`);
    if (process.env.CI !== 'true') return;
    this.#error = new Error(`With CI=true a skipped test is a failure, and this run skipped ${skipped}.`);
    console.error(`\n${this.#error.message}`);
  }

  getLastError() {
    return this.#error;
  }
}

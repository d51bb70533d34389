/** Whether `work` succeeds in time. It is left to go on if not, and its failure is not passed on. */
export function succeedsWithin(timeoutMs: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeoutMs, false);
    const finish = (succeeded: boolean) => () => {
      clearTimeout(timer);
      resolve(succeeded);
    };
    work.then(finish(true), finish(false));
  });
}

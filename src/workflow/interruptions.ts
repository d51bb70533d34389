// An interruption is the loss of a worker that had the job. Most such jobs are bystanders, so they are counted apart
// from attempts, and a job is isolated by degrees until it can have only itself to blame.

/** From here a worker runs one such job at a time, and only a job known to have started is charged again. */
export const SUSPECT = 2;

/** From here it runs with nothing beside it. */
export const ALONE = 3;

/** From here it fails. */
export const GUILTY = 4;

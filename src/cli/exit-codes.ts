/** A script can tell a run that went wrong from a command that did. */
export const EXIT_CODES = { completed: 0, error: 1, failed: 2, cancelled: 3 } as const;

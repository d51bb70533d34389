#!/usr/bin/env node
import { messageOf } from '../base/errors.js';
import { EXIT_CODES } from './exit-codes.js';
import { createProgram } from './program.js';
import { printable } from './terminal.js';

// A reader such as `head` has seen enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

createProgram()
  .parseAsync()
  .catch((error: unknown) => {
    console.error(`error: ${printable(messageOf(error))}`);
    process.exitCode = EXIT_CODES.error;
  });

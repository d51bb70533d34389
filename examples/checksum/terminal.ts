import type { Progress } from 'nestjs-flexiq';
import type { Summary } from './checksum.tasks.js';

const BAR_WIDTH = 30;
const CLEAR_LINE = '\r\x1b[K';

export function drawProgress({ total, completed, failed }: Progress): void {
  if (!process.stdout.isTTY) return;
  const ended = completed + failed;
  const bar = '█'.repeat(Math.round((BAR_WIDTH * ended) / total)).padEnd(BAR_WIDTH, '░');
  process.stdout.write(`${CLEAR_LINE}${bar} ${ended}/${total} jobs`);
}

/** Prints over the progress bar. File names may hold control characters, which a terminal would obey. */
export function print(line: string): void {
  console.log((process.stdout.isTTY ? CLEAR_LINE : '') + line.replace(/\p{Cc}/gu, '?'));
}

export function printSummary({ files, bytes, sha256, errors }: Summary): void {
  print(`Files       ${files.toLocaleString('en-US')}`);
  print(`Bytes       ${bytes.toLocaleString('en-US')}`);
  print(`SHA-256     ${sha256}`);
  for (const error of errors) print(`Unreadable  ${error}`);
}

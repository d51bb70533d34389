import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { forkScript } from '../support/fork.js';

/** Runs an example to its end, in `cwd`, where it keeps its state. */
export async function runExample(name: string, cwd: string, args: string[] = [], env = {}) {
  const child = forkScript(`examples/${name}/main.ts`, env, { args, cwd, silent: true } as object);
  const [stdout, stderr, [exitCode]] = await Promise.all([
    text(child.stdout!),
    text(child.stderr!),
    once(child, 'exit'),
  ]);
  return { lines: stdout.split('\n').slice(0, -1), stderr, exitCode };
}

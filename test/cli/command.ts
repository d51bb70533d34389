import { once } from 'node:events';
import { forkScript } from '../support/fork.js';

/** Has the command take its output for a terminal's. */
const AS_TERMINAL = 'data:text/javascript,Object.assign(process.stdout,{isTTY:true,rows:24,hasColors:()=>true})';

/** Starts the command with only the variables given. `output` grows as it prints; `ended` adds its exit code. */
export function start(env, args: string[], { terminal = false } = {}) {
  const blank = { DATABASE_URL: '', AMQP_URL: '', FLEXIQ_NAMESPACE: '', TERM: 'xterm' };
  const options = { args, silent: true, execArgv: terminal ? ['--import', AS_TERMINAL] : [] };
  const forced = terminal ? { FORCE_COLOR: '1' } : {};
  const child = forkScript('src/cli/main.ts', { ...blank, ...forced, ...env }, options);
  const output = { stdout: '', stderr: '' };
  child.stdout!.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr!.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  return { child, output, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

export function run(env, ...args: string[]) {
  return start(env, args).ended;
}

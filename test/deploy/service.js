import { once } from 'node:events';
import { forkScript } from '../support/fork.js';
import { freePort, HOST } from '../support/servers/ports.js';
import { until } from '../support/until.js';

/** Starts the example service, and resolves once it is ready. `launch` takes its environment and gives its process. */
export async function startService(env, launch = forkService) {
  const port = await freePort();
  const child = launch({ ...env, HOST, PORT: port, NO_COLOR: '1' });
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));

  async function request(path, init) {
    const response = await fetch(`http://${HOST}:${port}${path}`, init);
    return { status: response.status, body: await response.json() };
  }

  await until(async () => {
    if (child.exitCode !== null) await closed.then(() => Promise.reject(new Error(`The service ended:\n${output}`)));
    return (await request('/health/ready').catch(() => undefined))?.status === 200;
  });

  return {
    request,
    output: () => output,
    /** Each child job that it has started, as `count[3] of run <id>`. */
    starts: () => [...output.matchAll(/Starting (count\S+ of run [\da-f-]{36})/g)].map(([, job]) => job),
    submit: (below, headers = {}) =>
      request('/runs', {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...headers },
        body: JSON.stringify({ below }),
      }),
    ended: (runId) =>
      until(async () => {
        const { body } = await request(`/runs/${runId}`);
        return body.state !== 'running' && body;
      }),
    /** Resolves to its exit code. */
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      return (await closed)[0];
    },
  };
}

const forkService = (env) => forkScript('examples/service/main.ts', env, { silent: true });

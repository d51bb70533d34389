import { once } from 'node:events';
import { embedded, onServers } from '../support/apps.js';
import { forkScript } from '../support/fork.js';
import { dropNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';

async function leftAfterClosing(storage) {
  const OPTIONS = JSON.stringify({ ...storage, worker: { shutdownGraceMs: 10 } });
  const child = forkScript('test/behaviour/closing-app.ts', { OPTIONS });
  const [[resources]] = await Promise.all([once(child, 'message'), once(child, 'exit')]);
  // The pipes are those to this process.
  return resources.filter((name) => !/Pipe|TTY/.test(name));
}

describe('an embedded app that closes in the middle of its work', () => {
  it('leaves no timer or thread', async () => {
    expect(await leftAfterClosing(embedded())).toEqual([]);
  });
});

describeWith('servers')('an app on the servers that closes in the middle of its work', () => {
  it('leaves no timer or socket', async () => {
    const storage = onServers();
    const left = await leftAfterClosing(storage);
    await dropNamespace(storage.namespace);
    expect(left).toEqual([]);
  });

  it('gives up the page that a stream was reading ahead, though the database is down', async () => {
    const storage = onServers();
    const child = forkScript('test/behaviour/closing-stream.ts', { OPTIONS: JSON.stringify(storage) });
    await until(() => child.exitCode !== null).finally(() => child.kill('SIGKILL'));
    await dropNamespace(storage.namespace);
    expect(child.exitCode).toBe(0);
  });
});

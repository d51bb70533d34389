import { onServers, startFlexiq } from '../support/apps.js';
import { dropNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { run } from './command.js';

describeWith('servers')("the command and the app's limits", () => {
  let options, app;
  const restart = async (limits) => {
    await app?.close();
    app = await startFlexiq({ ...options, limits }, { list: (count) => Array(count).fill(0), nothing: () => {} });
  };
  const retry = (runId) =>
    run({ DATABASE_URL: options.database.url, FLEXIQ_NAMESPACE: options.namespace }, 'retry', runId, '--watch');

  async function failOnMaxItems(count) {
    await restart({ maxItems: 2 });
    const handle = await app.queue.workflows
      .define('wide')
      .step('list', 'list')
      .fanOut('each', { after: 'list', task: 'nothing', batchSize: 100_000 })
      .submit({ input: count });
    expect((await handle.wait()).error.message).toContain('maxItems');
    return handle.runId;
  }

  beforeEach(() => void (options = onServers()));
  afterEach(async () => {
    await app.close();
    await dropNamespace(options.namespace);
  });

  it('holds a retry to a limit that is below the default', async () => {
    const runId = await failOnMaxItems(3);

    expect(await retry(runId)).toMatchObject({ code: 2, stdout: expect.stringContaining('the limit of 2.') });
  });

  it('resumes a run once the app has raised the limit that failed it', async () => {
    const runId = await failOnMaxItems(1_000_001);
    await restart({ maxItems: 2_000_000 });

    expect((await retry(runId)).code).toBe(0);
  });
});

import { once } from 'node:events';
import { currentJob, NonRetryableError } from 'nestjs-flexiq';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { type App, failOnce, range, startApp } from './app.js';
import { confirm, region, showsState, useBrowser } from './browser.js';

describeWith('servers', 'chromium')("the dashboard's pages", () => {
  const open = useBrowser();
  let app: App;
  const openRun = ({ runId }, rest = '', options = {}) => open(`${app.url}?run=${runId}${rest}`, options);

  beforeEach(async () => {
    app = await startApp();
  });
  afterEach(() => app.close());

  it('lists runs as they come, filters them and pages through them', async () => {
    const page = await open(app.url);
    const rows = page.locator('tbody tr');
    const showsRows = (count) => until(async () => (await rows.count()) === count);
    await page.getByText('No runs yet').waitFor();

    await failOnce(app.queue);
    await page.getByRole('row', { name: /import.*The disk is full.*failed/i }).waitFor();
    await Promise.all(range(30).map(async () => (await app.queue.enqueue('sum', [[1]])).wait()));
    await page.reload();
    await page.getByRole('link', { name: 'Older' }).click();
    await showsRows(6);

    await page.getByRole('link', { name: 'failed' }).click();
    await showsRows(1);
    await page.getByLabel('Workflow').selectOption('sum');
    await page.getByText('No runs match').waitFor();
    expect(page.url()).toBe(`${app.url}?name=sum&state=failed`);
    await page.goBack();
    await showsRows(1);
  });

  it('shows how far a run got and why it failed, and retries it once that is confirmed', async () => {
    const handle = await failOnce(app.queue);
    const page = await open(app.url);
    await page.getByLabel('Go to a run by its id').fill(` ${handle.runId.toUpperCase()} `);
    await page.keyboard.press('Enter');

    await region(page, 'Steps')
      .getByRole('link', { name: /each.*75%.*failed.*2 of 4.*1 failed/ })
      .waitFor();
    await region(page, 'Steps')
      .getByRole('link', { name: /total.*skipped/ })
      .waitFor();
    await region(page, 'Failures').getByRole('link', { name: 'each[2]' }).click();
    expect(await region(page, 'Error').innerText()).toMatch(/The disk is full\n +at /);
    expect(await region(page, 'Item').innerText()).toContain("'c.csv'");

    const shared = await open(page.url());
    await shared.getByRole('dialog', { name: 'each[2]' }).getByRole('button', { name: 'Close' }).click();
    await shared.getByRole('button', { name: 'Retry run…' }).click();
    await shared.getByRole('button', { name: 'Go back' }).click();
    expect((await handle.status()).state).toBe('failed');

    await confirm(shared, 'Retry run');
    await showsState(shared, 'completed');
    await region(shared, 'Failures').waitFor({ state: 'detached' });
    await shared.getByRole('link', { name: /^total/ }).click();
    expect(await region(shared, 'Result').locator('pre').innerText()).toBe('20');
  });

  it('follows a fan-out live, with its rate and time left, and cancels it', async () => {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    app.queue.task('work', (item) =>
      item < 30
        ? item
        : item < 60
          ? released
          : once(currentJob().signal, 'abort').then(() => currentJob().signal.throwIfAborted()),
    );
    const workflow = app.queue.workflows.define('live').fanOut('each', { task: 'work', concurrency: 1 });
    const handle = await workflow.submit({ input: range(100) });
    const page = await openRun(handle);

    await page.getByRole('link', { name: /30%.*running · [\d.,]+\/(s|min) · .* left/ }).waitFor();
    release();
    await page.getByRole('link', { name: /60%/ }).waitFor();
    await page.getByRole('link', { name: 'Child 60: running' }).waitFor();
    await confirm(page, 'Cancel run');

    await showsState(page, 'cancelled');
    await page.getByRole('link', { name: 'Child 99: cancelled' }).waitFor();
  });

  it('says why a change was refused', async () => {
    const handle = await app.queue.enqueue('absent');
    await handle.cancel();
    const page = await openRun(handle);
    await page.getByRole('button', { name: 'Retry run…' }).click();
    await handle.retry();

    await page.getByRole('dialog').getByRole('button', { name: 'Retry run' }).click();

    expect(await page.getByRole('dialog').getByRole('alert').innerText()).toContain('is still running');
  });

  it('leads from the map of a wide fan-out to a failed child, by keyboard alone', async () => {
    app.queue.task('check', (item) => (item === 27 ? Promise.reject(new NonRetryableError('Bad row')) : item));
    const workflow = app.queue.workflows.define('wide').fanOut('each', { task: 'check', toleratedFailures: 1 });
    const handle = await workflow.submit({ input: range(4_000) });
    await handle.wait();
    const page = await openRun(handle);
    const focused = () => page.locator(':focus').evaluate((element) => element.ariaLabel ?? element.textContent);
    const tabTo = (label) => until(() => page.keyboard.press('Tab').then(async () => label.test(await focused())));
    await page.getByText('each cell is 10 children').waitFor();

    await tabTo(/^Children 0 to 9/);
    await page.keyboard.press('ArrowRight');
    await page.keyboard.press('ArrowRight');
    expect(await focused()).toBe('Children 20 to 29: 9 completed, 1 failed');
    await page.keyboard.press('Enter');
    await region(page, 'Children').getByRole('link', { name: 'First' }).waitFor();
    await tabTo(/^each\[27]$/);
    await page.keyboard.press('Enter');
    await region(page, 'Error').waitFor();
    await page.keyboard.press('Escape');

    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(await focused()).toBe('each[27]');
  });

  it('links a child to its run, and that run back', async () => {
    app.queue.task('thumbnail', () => Promise.reject(new NonRetryableError('Not an image')));
    const photo = app.queue.workflows.define('photo').step('shrink', 'thumbnail');
    const handle = await app.queue.workflows
      .define('album')
      .fanOut('each', { workflow: photo })
      .submit({ input: [1] });
    await handle.wait();
    const page = await openRun(handle);

    await page.getByRole('link', { name: 'Open its run' }).click();
    await region(page, 'Failures').getByRole('link', { name: 'shrink' }).waitFor();
    expect(await page.getByRole('button', { name: /Retry/ }).count()).toBe(0);
    await page.getByRole('link', { name: handle.runId.slice(-8) }).click();
    await page.getByRole('heading', { name: 'album' }).waitFor();
  });

  it('makes work that nobody serves stand out', async () => {
    app.queue.task('other', () => {});
    const page = await openRun(await app.queue.enqueue('encode', [], { queue: 'gpu' }));

    await page.getByRole('status').filter({ hasText: 'No live worker serves' }).getByRole('link').click();
    await region(page, 'Queue default').getByText('1 live worker').waitFor();

    expect(await page.locator('.queue').first().innerText()).toMatch(/gpu\s+unserved.*1 job of encode cannot start/s);
    await page.getByRole('link', { name: 'Queues 1 unserved' }).waitFor();
  });

  it('shows names, values and errors as text, and loads nothing from elsewhere', async () => {
    const markup = '<img src=x>&amp; "#?=';
    app.queue.task(markup, (item) => Promise.reject(new NonRetryableError(item)));
    const workflow = app.queue.workflows.define(markup).fanOut(markup, { task: markup });
    await (await workflow.submit({ input: [markup] })).wait();
    const page = await open(app.url);

    await page.getByRole('link', { name: markup }).click();
    await region(page, 'Children')
      .getByRole('link', { name: `${markup}[0]` })
      .click();

    expect(await region(page, 'Item').innerText()).toContain(markup);
    expect(await region(page, 'Error').innerText()).toContain(markup);
    expect(await page.locator('main img').count()).toBe(0);
    const loaded = await page.evaluate(() => performance.getEntriesByType('resource').map(({ name }) => name));
    expect(loaded.filter((address) => !address.startsWith(`${app.url}?`))).toEqual([]);
  });

  it('says when it is loading, cannot load, or is out of date, and recovers by itself', async () => {
    const page = await openRun({ runId: 'nonsense' });
    expect(await page.getByRole('alert').innerText()).toContain('There is no run "nonsense"');

    const held = new Promise<any>((resolve) => void page.route(/data=runs/, resolve, { times: 1 }));
    await page.getByRole('link', { name: 'Runs' }).click();
    await page.getByText('Loading the runs…').waitFor();
    await (await held).continue();
    await page.getByText('No runs yet').waitFor();

    await page.context().setOffline(true);
    await page.getByText('The server cannot be reached. This is the last that was known.').waitFor();
    await page.context().setOffline(false);
    await page.getByText('cannot be reached').waitFor({ state: 'detached' });
  });

  it("follows the system's colours until told otherwise, and fits a phone", async () => {
    const viewport = { width: 360, height: 700 };
    const page = await openRun(await failOnce(app.queue), '', { colorScheme: 'dark', viewport });
    const isDark = () => page.evaluate(() => /^rgb\(\d\d,/.test(getComputedStyle(document.body).backgroundColor));
    await region(page, 'Children').getByRole('table').waitFor();
    expect(await isDark()).toBe(true);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(viewport.width);

    await page.getByRole('button', { name: 'Switch between light and dark' }).click();
    await page.reload();
    await showsState(page, 'failed');

    expect(await isDark()).toBe(false);
  });
});

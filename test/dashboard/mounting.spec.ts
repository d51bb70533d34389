import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { FlexiqDashboardModule } from 'nestjs-flexiq/dashboard';
import { onServers, startFlexiq } from '../support/apps.js';
import { forkScript } from '../support/fork.js';
import { dropNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { allowAll, failOnce } from './app.js';
import { confirm, showsState, useBrowser } from './browser.js';

describe('the options of the dashboard', () => {
  const boot = (options) => () => FlexiqDashboardModule.forRoot(options);

  it.each([undefined, {}, { guards: [] }, { guards: allowAll }])('refuses to boot with no guard: %j', (options) => {
    expect(boot(options)).toThrow(/"guards" of FlexiqDashboardModule .* at least one guard/);
  });

  it.each([
    ['one that a circular import left undefined', undefined],
    ['a plain function', () => true],
    ['a class with no canActivate', class NoGuard {}],
    [
      'a class with no name',
      class {
        canActivate() {
          return false;
        }
      },
    ],
  ])('refuses a guard that Nest would pass over: %s', (_, guard) => {
    expect(boot({ guards: [guard] })).toThrow(/"guards.0".*canActivate/);
  });

  it('names a misspelt option and a wrong path', () => {
    expect(boot({ guard: [allowAll] })).toThrow('Did you mean "guards"?');
    expect(boot({ path: '/jobs/*', guards: [allowAll] })).toThrow('a path such as');
  });
});

async function listen(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}

describeWith('servers', 'chromium')('the dashboard in an app', () => {
  const open = useBrowser();

  describe.each(['Express', 'Fastify'])('on %s, under a prefix, versioning and global enhancers', (platform) => {
    const admin = { cookie: 'role=admin' };
    const change = { ...admin, 'x-flexiq-dashboard': '1' };
    const signedIn = {
      storageState: { cookies: [{ name: 'role', value: 'admin', domain: '127.0.0.1', path: '/' }], origins: [] },
    };
    const options = onServers();
    let app, host, origin, url;
    let logged = '';

    beforeAll(async () => {
      app = await startFlexiq(options);
      const env = { APP: JSON.stringify({ platform, options }) };
      host = forkScript('test/dashboard/surrounded-app.ts', env, { silent: true });
      for (const stream of [host.stdout, host.stderr]) stream.on('data', (text) => (logged += text));
      [origin] = await once(host, 'message');
      url = `${origin}/api/admin/jobs`;
    });
    afterEach(() => expect(logged).toBe(''));
    afterAll(async () => {
      host.kill();
      await Promise.all([once(host, 'exit'), app.close()]);
      await dropNamespace(options.namespace);
    });

    it("puts pages, assets, data and changes behind its own guards and the app's", async () => {
      const handle = await failOnce(app.queue);
      const statuses = (headers) =>
        Promise.all([
          ...['', '/', '?asset=script', '?data=runs'].map((rest) => fetch(url + rest, { headers })),
          fetch(`${url}?action=retry&run=${handle.runId}`, { method: 'POST', headers }),
        ]).then((responses) => responses.map((response) => response.status));

      expect(await statuses({ ...change, cookie: 'role=guest' })).toEqual(Array(5).fill(403));
      expect(await statuses({ ...change, 'x-banned': '1' })).toEqual(Array(5).fill(403));
      expect((await handle.status()).state).toBe('failed');
      expect(await statuses(change)).toEqual(Array(5).fill(200));
    });

    it('is served behind a request-scoped guard too', async () => {
      const statusOf = async (headers) => (await fetch(`${origin}/api/scoped?data=runs`, { headers })).status;

      expect([await statusOf({}), await statusOf(admin)]).toEqual([403, 200]);
    });

    it('serves its page under a strict content security policy', async () => {
      const { headers } = await fetch(url, { headers: admin });

      expect(headers.get('content-type')).toBe('text/html; charset=utf-8');
      expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
      expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|https?:/);
    });

    it.each([
      [404, '?data=run&run=nonsense', 'There is no run "nonsense"'],
      [400, '?data=run', '"run" in the address is missing'],
      [400, '?data=runs&state=broken', 'one of "running"'],
      [400, '?data=runs&name=%00', 'no control characters'],
      [404, '?data=constructor', 'knows no request'],
      [404, '?asset=../main', 'has no asset'],
    ])('answers %d with the reason to %s', async (status, query, message) => {
      const response = await fetch(url + query, { headers: admin });

      expect(response.status).toBe(status);
      expect(await response.json()).toEqual({ message: expect.stringContaining(message) });
    });

    it('changes nothing for a request that its own page would not make', async () => {
      const handle = await failOnce(app.queue);
      const send = async (headers, method = 'POST') =>
        (await fetch(`${url}?action=retry&run=${handle.runId}`, { method, headers })).status;

      expect(await send(admin)).toBe(403);
      expect(await send({ ...change, 'sec-fetch-site': 'cross-site' })).toBe(403);
      expect(await send({ ...change, 'sec-fetch-site': 'same-site' })).toBe(403);
      expect(await send({ ...change, origin: 'http://other.test' })).toBe(403);
      expect(await send({ ...change, origin: 'null' })).toBe(403);
      expect(await send(change, 'PUT')).toBe(405);
      await send(change, 'GET');
      expect((await handle.status()).state).toBe('failed');
      expect(await send({ ...change, origin })).toBe(200);
    });

    it("refuses a signed-in browser on another origin, though the app's CORS settings let it in", async () => {
      const handle = await failOnce(app.queue);
      const other = await listen((_, response) => response.setHeader('content-type', 'text/html').end('Other'));
      const page = await open(other.url, signedIn);

      const statuses = await page.evaluate(
        async ([data, action]) => {
          const init = { credentials: 'include', headers: { 'x-flexiq-dashboard': '1' } } as const;
          return [(await fetch(data, init)).status, (await fetch(action, { ...init, method: 'POST' })).status];
        },
        [`${url}?data=runs`, `${url}?action=retry&run=${handle.runId}`] as const,
      );
      other.close();

      expect(statuses).toEqual([403, 403]);
      expect((await handle.status()).state).toBe('failed');
    });

    it.each(['', '/'])('finds and retries a run behind a proxy, at "/ops/flows%s"', async (slash) => {
      const handle = await failOnce(app.queue, `proxied${slash}`);
      const strays: string[] = [];
      const proxy = await listen((incoming, outgoing) => {
        if (!incoming.url.startsWith('/ops/flows')) return void (strays.push(incoming.url), outgoing.end());
        const options = { method: incoming.method, headers: { ...incoming.headers, host: new URL(url).host } };
        const forwarded = request(incoming.url.replace('/ops/flows', url), options, (answer) =>
          answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
        );
        incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
      });
      const page = await open(`${proxy.url}/ops/flows${slash}`, signedIn);

      await page.getByRole('link', { name: `proxied${slash}`, exact: true }).click();
      await confirm(page, 'Retry run');
      await showsState(page, 'completed');
      proxy.close();

      expect(page.url()).toBe(`${proxy.url}/ops/flows${slash}?run=${handle.runId}`);
      expect(strays).toEqual([]);
    });
  });
});

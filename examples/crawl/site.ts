import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

const PAGES = 25;
const REQUESTS_PER_SECOND = 20;

/**
 * A site to crawl, on loopback. Page n has n words, and page 13 is gone. It answers 429 to a client that is too fast
 * and, as busy sites do, now and then to one that is not: here, to the first request for every tenth page.
 */
export async function startSite() {
  const requests: { path: string; at: number }[] = [];
  const refusals = { busy: 0, tooFast: 0 };

  const server = createServer(({ url: path = '/' }, response) => {
    const page = Number(path.slice(1));
    const at = Date.now();
    const busy = page % 10 === 0 && !requests.some((request) => request.path === path);
    const tooFast = requests.filter((request) => request.at > at - 1_000).length >= REQUESTS_PER_SECOND;
    requests.push({ path, at });

    if (busy || tooFast) {
      refusals[tooFast ? 'tooFast' : 'busy']++;
      response.writeHead(429, { 'retry-after': '1' }).end();
    } else if (path === '/sitemap.txt') {
      response.end(Array.from({ length: PAGES }, (_, index) => `${url}/${index + 1}\n`).join(''));
    } else if (page >= 1 && page <= PAGES && page !== 13) {
      response.end('word '.repeat(page));
    } else {
      response.writeHead(404).end();
    }
  });

  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, requests, refusals, close: () => server.close() };
}

import { createHash } from 'node:crypto';
import { Logger } from '@nestjs/common';
import { quote } from '../base/check.js';
import { FlexiqError, type FlexiqErrorCode } from '../base/errors.js';
import type { Client } from '../client/client.js';
import { ACTIONS, type Endpoint, READS } from './api.js';
import { loadAssets } from './assets.js';
import { json, refusal, refuseCrossOrigin, reply, type Reply, type Request } from './http.js';

const STATUSES: Partial<Record<FlexiqErrorCode, number>> = {
  INVALID_OPTIONS: 400,
  RUN_NOT_FOUND: 404,
  NODE_NOT_FOUND: 404,
  INVALID_STATE: 409,
  DATABASE_UNAVAILABLE: 503,
  CLOSED: 503,
};

const ASSET_TYPES = { script: 'text/javascript', styles: 'text/css', icon: 'image/svg+xml' };

/**
 * Answers every request to the dashboard, whatever server it came through. There is one path, and the query says what
 * is wanted. A link of only a query is right wherever the page is, so no prefix or proxy has to be known.
 */
export class Dashboard {
  private readonly logger = new Logger('Flexiq');
  private assets?: ReturnType<typeof loadVersionedAssets>;

  constructor(private readonly client: Client) {}

  async answer(request: Request): Promise<Reply> {
    try {
      return await this.route(request);
    } catch (error) {
      const status = error instanceof FlexiqError && STATUSES[error.code];
      if (status) return refusal(status, error.message);
      this.logger.error('The dashboard could not answer a request.', (error as Error).stack);
      return refusal(500, 'Something went wrong on the server. Its log has the details.');
    }
  }

  private async route(request: Request): Promise<Reply> {
    const { method, url = '' } = request;
    const { asset, data, action, ...query } = Object.fromEntries(new URLSearchParams(url.replace(/^[^?]*/, '')));
    if (method === 'POST') return refuseCrossOrigin(request) ?? this.call(ACTIONS, action, query);
    if (method !== 'GET' && method !== 'HEAD') return refusal(405, 'The dashboard takes only GET and POST.');
    if (data !== undefined) return refuseCrossOrigin(request) ?? this.call(READS, data, query);

    const { files, version } = await (this.assets ??= loadVersionedAssets());
    if (asset === undefined) return reply(200, 'text/html', page(version));
    if (!isKeyOf(ASSET_TYPES, asset)) return refusal(404, `The dashboard has no asset ${quote(asset)}.`);
    // In a rolling deployment, the page may have come from another release.
    const caching = query.v === version ? 'private, max-age=31536000, immutable' : undefined;
    return reply(200, ASSET_TYPES[asset], files[asset], caching);
  }

  private async call(endpoints: Record<string, Endpoint>, name = '', query: object): Promise<Reply> {
    if (!isKeyOf(endpoints, name)) return refusal(404, `The dashboard knows no request ${quote(name)}.`);
    return json(200, (await endpoints[name]!(this.client, query)) ?? {});
  }
}

async function loadVersionedAssets() {
  const files = await loadAssets();
  return { files, version: createHash('sha256').update(JSON.stringify(files)).digest('hex').slice(0, 12) };
}

function page(version: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>flexiq</title>
<link rel="icon" href="?asset=icon&amp;v=${version}">
<link rel="stylesheet" href="?asset=styles&amp;v=${version}">
<script defer src="?asset=script&amp;v=${version}"></script>
<body><noscript>The dashboard needs JavaScript. The command "flexiq" shows the same in a terminal.</noscript></body>
</html>`;
}

function isKeyOf<T extends object>(table: T, key: string): key is string & keyof T {
  return Object.hasOwn(table, key);
}

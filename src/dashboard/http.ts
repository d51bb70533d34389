import type { IncomingMessage } from 'node:http';

/** What the requests of Node, Express and Fastify have in common. */
export type Request = Pick<IncomingMessage, 'method' | 'url' | 'headers'>;

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: string;
}

/** The pages send it with every change. A form on another site cannot. */
const CHANGE_HEADER = 'x-flexiq-dashboard';

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

export function reply(status: number, type: string, body: string, caching = 'no-store'): Reply {
  const headers = {
    'Content-Type': `${type}; charset=utf-8`,
    'Cache-Control': caching,
    'Content-Security-Policy': CONTENT_SECURITY_POLICY,
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
  };
  return { status, headers, body };
}

export function json(status: number, value: unknown): Reply {
  return reply(status, 'application/json', JSON.stringify(value));
}

export function refusal(status: number, message: string): Reply {
  return json(status, { message });
}

/**
 * Refuses a request that a page of another origin has made. The custom header alone would not do, since an app's CORS
 * settings may let any origin send it.
 */
export function refuseCrossOrigin({ method, headers }: Request): Reply | undefined {
  const { origin, host, 'sec-fetch-site': site } = headers;
  // Browsers name the site only over HTTPS and on loopback.
  const own = site ? site === 'same-origin' || site === 'none' : !origin || origin.replace(/^\w+:\/\//, '') === host;
  if (!own) {
    const hint = site ? '' : ' Behind a proxy, use HTTPS or have the proxy pass on the Host header.';
    return refusal(403, `The request did not come from the dashboard's own page.${hint}`);
  }
  if (method === 'POST' && !headers[CHANGE_HEADER]) return refusal(403, `A change needs the header ${CHANGE_HEADER}.`);
  return undefined;
}

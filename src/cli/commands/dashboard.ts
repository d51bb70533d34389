import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Logger } from '@nestjs/common';
import { Dashboard } from '../../dashboard/dashboard.js';
import { refusal, type Reply, type Request } from '../../dashboard/http.js';
import { withWriter } from '../session.js';
import { print } from '../terminal.js';

const LOOPBACK = '127.0.0.1';
/** Another site's name can be made to resolve to loopback. Any port will do, since a tunnel may change it. */
const OWN_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

export function dashboard({ port }: { port: number }): Promise<void> {
  return withWriter(async (client) => {
    Logger.overrideLogger(['error', 'warn', 'log']);
    const pages = new Dashboard(client);
    const answer = async (request: Request): Promise<Reply> =>
      OWN_HOST.test(request.headers.host ?? '')
        ? pages.answer(request)
        : refusal(403, `This dashboard answers only as localhost or ${LOOPBACK}.`);
    const server = createServer((request, response) => {
      void answer(request).then(({ status, headers, body }) => response.writeHead(status, headers).end(body));
    });

    await once(server.listen(port, LOOPBACK), 'listening').catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'EADDRINUSE' ? new Error(`Port ${port} is in use. Choose another with --port.`) : error;
    });
    const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
    print([`The dashboard is at http://${LOOPBACK}:${(server.address() as AddressInfo).port}/ (Ctrl-C stops it).`]);
    await stopped;
    server.close().closeAllConnections();
  });
}

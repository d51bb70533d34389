import { Controller, Get } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { FlexiqModule, FlexiqService } from 'nestjs-flexiq';
import { FlexiqHealthIndicator } from 'nestjs-flexiq/health';
import { startProxy } from '../support/proxy.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { closeAfterTest, QUIET, rootModule, serverOptions } from './apps.js';

@Controller('health')
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly flexiq: FlexiqHealthIndicator,
  ) {}

  @Get('ready') @HealthCheck() ready() {
    return this.health.check([() => this.flexiq.readiness()]);
  }

  @Get('live') @HealthCheck() live() {
    return this.health.check([() => this.flexiq.liveness()]);
  }
}

async function startProbedApp(overrides = {}) {
  const options = serverOptions();
  const proxies = {
    broker: closeAfterTest(await startProxy(options.broker.url)),
    database: closeAfterTest(await startProxy(options.database.url)),
  };
  const urls = { broker: { url: proxies.broker.url }, database: { url: proxies.database.url } };
  const root = rootModule({
    imports: [TerminusModule, FlexiqModule.forRoot({ ...options, ...urls, ...overrides })],
    controllers: [HealthController],
    providers: [FlexiqHealthIndicator],
  });
  const app = closeAfterTest(await NestFactory.create(root, QUIET));
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  async function probe(path: string) {
    const response = await fetch(`${url}/health/${path}`);
    return { code: response.status, ...((await response.json()) as any).details.flexiq };
  }
  // A consumer's first try at a queue that is being created can fail, and boot does not wait for the second.
  await until(async () => (await probe('ready')).code === 200);
  return { app, proxies, probe };
}

describeWith('servers')('FlexiqHealthIndicator', () => {
  it('is ready with both servers and its consumers', async () => {
    const { probe } = await startProbedApp();
    expect(await probe('ready')).toEqual({
      code: 200,
      status: 'up',
      phase: 'running',
      database: 'up',
      broker: 'up',
      consumers: 'up',
    });
  });

  it.each([[{ worker: false, tracker: false }], [{ autoStart: false }]])(
    'is ready to submit with %j',
    async (options) => {
      const { probe } = await startProbedApp(options);
      expect(await probe('ready')).toMatchObject({ code: 200, database: 'up', broker: 'up' });
    },
  );

  it.each([
    ['broker', 'refuse', { broker: 'down', database: 'up', consumers: 'down' }],
    ['database', 'refuse', { broker: 'up', database: 'down' }],
    ['database', 'blackHole', { broker: 'up', database: 'down' }],
  ])('is alive but not ready without the %s (%s), and recovers', async (server, fault, details) => {
    const { proxies, probe } = await startProbedApp();
    proxies[server][fault]();
    await until(async () => (await probe('ready')).code === 503);
    expect(await probe('ready')).toMatchObject({ code: 503, ...details });
    expect(await probe('live')).toMatchObject({ code: 200, status: 'up' });

    proxies[server].restore();
    proxies[server].cut();
    await until(async () => (await probe('ready')).code === 200);
  });

  it('is alive but not ready while it drains', async () => {
    const { app, probe } = await startProbedApp();
    let release;
    app.get(FlexiqService).task('held', () => new Promise((resolve) => (release = resolve)));
    await app.get(FlexiqService).enqueue('held');
    await until(() => release);

    const closed = app.close();
    await until(async () => (await probe('ready')).phase === 'closing');
    const probes = [await probe('ready'), await probe('live')];
    release();
    await closed;
    expect(probes.map(({ code }) => code)).toEqual([503, 200]);
  });
});

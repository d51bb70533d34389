// An app with everything that can be put round all its routes, in a process of its own: Jest cannot load Fastify's
// adapter before Node 24. It sends its origin to its parent, and logs only what goes wrong.
import { Injectable, Module, Scope, VersioningType } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { FlexiqModule } from 'nestjs-flexiq';
import { FlexiqDashboardModule } from 'nestjs-flexiq/dashboard';
import { map } from 'rxjs';

@Injectable()
class Sessions {
  isAdmin = (cookie) => cookie === 'role=admin';
}

@Module({ providers: [Sessions], exports: [Sessions] })
class SessionsModule {}

@Injectable()
class AdminGuard {
  constructor(private readonly sessions: Sessions) {}

  async canActivate(context) {
    return this.sessions.isAdmin(context.switchToHttp().getRequest().headers.cookie);
  }
}

@Injectable({ scope: Scope.REQUEST })
class ScopedAdminGuard extends AdminGuard {}

function refuse(): never {
  throw new Error('This must not see the dashboard.');
}

const { platform, options } = JSON.parse(process.env.APP!);
const imports = [
  FlexiqModule.forRoot({ ...options, worker: false, tracker: false }),
  FlexiqDashboardModule.forRoot({ path: '/admin/jobs/', guards: [AdminGuard], imports: [SessionsModule] }),
  FlexiqDashboardModule.forRoot({ path: 'scoped', guards: [ScopedAdminGuard], imports: [SessionsModule] }),
];
const adapter = platform === 'Fastify' ? new FastifyAdapter() : new ExpressAdapter();
const app = await NestFactory.create({ module: class AppModule {}, imports }, adapter, { logger: ['error', 'warn'] });

app.setGlobalPrefix('api');
app.enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
app.enableCors({ origin: true, credentials: true });
app.useGlobalGuards({ canActivate: (context) => !context.switchToHttp().getRequest().headers['x-banned'] });
app.useGlobalInterceptors({ intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) });
app.useGlobalInterceptors({ intercept: refuse });
app.useGlobalPipes({ transform: refuse });
app.useGlobalFilters({
  catch: (error, host) => host.switchToHttp().getResponse().status(error.status).send({ filtered: true }),
});

await app.listen(0, '127.0.0.1');
process.send!(await app.getUrl());

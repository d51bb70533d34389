import {
  All,
  type ArgumentsHost,
  type CanActivate,
  Catch,
  Controller,
  type ExceptionFilter,
  type ExecutionContext,
  Injectable,
  type ModuleMetadata,
  UseFilters,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Engine } from '../engine/engine.js';
import { Dashboard } from './dashboard.js';
import type { Reply, Request } from './http.js';
import type { Guard } from './options.js';

// Only a route gets the app's guards and prefix, but a route's handler is also wrapped in the app's interceptors, which
// may reshape, cache or refuse what it returns. So the last guard answers, and a filter sends that: Nest leaves for a
// route's own filter before it calls any interceptor or pipe.

class Answered extends Error {
  constructor(readonly reply: Reply) {
    super('The dashboard has answered.');
  }
}

@Injectable()
class Answer implements CanActivate {
  private readonly dashboard: Dashboard;

  constructor(engine: Engine) {
    this.dashboard = new Dashboard(engine.client);
  }

  async canActivate(context: ExecutionContext): Promise<never> {
    throw new Answered(await this.dashboard.answer(context.switchToHttp().getRequest<Request>()));
  }
}

@Catch(Answered)
class SendAnswer implements ExceptionFilter<Answered> {
  constructor(private readonly host: HttpAdapterHost) {}

  catch({ reply }: Answered, context: ArgumentsHost): void {
    const { httpAdapter } = this.host;
    const response = context.switchToHttp().getResponse<unknown>();
    for (const [name, value] of Object.entries(reply.headers)) httpAdapter.setHeader(response, name, value);
    httpAdapter.reply(response, reply.body, reply.status);
  }
}

export function dashboardRoute(path: string, guards: Guard[]): Pick<ModuleMetadata, 'controllers' | 'providers'> {
  @Controller({ path, version: VERSION_NEUTRAL })
  @UseGuards(...guards, Answer)
  @UseFilters(SendAnswer)
  class FlexiqDashboardController {
    route(): void {}
  }

  // The controller cannot do this itself: with any request-scoped enhancer, it is not created at boot.
  function declareRoute({ httpAdapter }: HttpAdapterHost): void {
    // Express ignores a trailing slash. Fastify matches one only with a wildcard, which Express would warn of.
    const paths = httpAdapter?.getType() === 'fastify' && path !== '/' ? ['', '*'] : '';
    const { prototype } = FlexiqDashboardController;
    All(paths)(prototype, 'route', Object.getOwnPropertyDescriptor(prototype, 'route')!);
  }

  return {
    controllers: [FlexiqDashboardController],
    providers: [{ provide: 'flexiq:dashboard-route', inject: [HttpAdapterHost], useFactory: declareRoute }],
  };
}

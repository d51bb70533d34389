import { Module, type DynamicModule } from '@nestjs/common';
import { dashboardRoute } from './dashboard.controller.js';
import { checkDashboardOptions, type FlexiqDashboardOptions } from './options.js';

/** Serves the dashboard from an app on Express or Fastify. The app must import `FlexiqModule` too. */
@Module({})
export class FlexiqDashboardModule {
  static forRoot(options: FlexiqDashboardOptions): DynamicModule {
    const { path, guards, imports } = checkDashboardOptions(options);
    return { module: FlexiqDashboardModule, imports, ...dashboardRoute(path, guards) };
  }
}

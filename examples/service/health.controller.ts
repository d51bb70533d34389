import { Controller, Get } from '@nestjs/common';
import { HealthCheck, HealthCheckService } from '@nestjs/terminus';
import { FlexiqHealthIndicator } from 'nestjs-flexiq/health';

@Controller('health')
export class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly flexiq: FlexiqHealthIndicator,
  ) {}

  @Get('ready')
  @HealthCheck()
  ready() {
    return this.health.check([() => this.flexiq.readiness()]);
  }

  @Get('live')
  @HealthCheck()
  live() {
    return this.health.check([() => this.flexiq.liveness()]);
  }
}

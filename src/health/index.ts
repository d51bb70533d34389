import { Injectable } from '@nestjs/common';
import type { HealthIndicatorResult } from '@nestjs/terminus';
import { Engine } from '../engine/engine.js';
import { Lifecycle } from '../nest/lifecycle.js';

/** Readiness and liveness for Terminus. List it in the `providers` of the module that has the health controller. */
@Injectable()
export class FlexiqHealthIndicator {
  constructor(
    private readonly engine: Engine,
    private readonly lifecycle: Lifecycle,
  ) {}

  /** Up while the app runs, both servers answer, and every consumer that this process has started is live. */
  async readiness(key = 'flexiq'): Promise<HealthIndicatorResult> {
    const { database, broker, started, consuming } = await this.engine.health();
    const { phase } = this.lifecycle;
    const ready = phase === 'running' && database && broker && (consuming || !started);
    return {
      [key]: {
        status: upOrDown(ready),
        phase,
        database: upOrDown(database),
        broker: upOrDown(broker),
        consumers: started ? upOrDown(consuming) : 'stopped',
      },
    };
  }

  /** Up whenever the process can answer. It asks neither server: restarting every replica mends no outage. */
  liveness(key = 'flexiq'): HealthIndicatorResult {
    return { [key]: { status: 'up', phase: this.lifecycle.phase } };
  }
}

function upOrDown(up: boolean) {
  return up ? 'up' : 'down';
}

import type { ContextType, ExecutionContext, Type } from '@nestjs/common';
import type { Job } from '../worker/current-job.js';

/**
 * What guards and interceptors see of an attempt. Its type is `'flexiq'`. The job stands where a request would, so
 * that a guard written for HTTP never takes a task's argument for one.
 */
export class TaskExecutionContext implements ExecutionContext {
  constructor(
    private readonly type: Type,
    private readonly handler: Function,
    private readonly args: unknown[],
    readonly job: Job,
  ) {}

  getType<T extends string = ContextType>(): T {
    return 'flexiq' as T;
  }

  getClass<T>(): Type<T> {
    return this.type;
  }

  getHandler(): Function {
    return this.handler;
  }

  getArgs<T extends unknown[]>(): T {
    return this.args as T;
  }

  getArgByIndex<T>(index: number): T {
    return this.args[index] as T;
  }

  switchToRpc() {
    return { getData: <T>() => this.args[0] as T, getContext: <T>() => this.job as T };
  }

  switchToHttp() {
    return { getRequest: <T>() => this.job as T, getResponse: absent, getNext: absent };
  }

  switchToWs() {
    return { getData: <T>() => this.args[0] as T, getClient: <T>() => this.job as T, getPattern: absent };
  }
}

const absent = <T>() => undefined as T;

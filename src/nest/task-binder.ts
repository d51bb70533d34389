import {
  Inject,
  Injectable,
  type CanActivate,
  type NestInterceptor,
  type PipeTransform,
  type Type,
} from '@nestjs/common';
import {
  GUARDS_METADATA,
  INTERCEPTORS_METADATA,
  PARAMTYPES_METADATA,
  PIPES_METADATA,
} from '@nestjs/common/constants.js';
import { ContextIdFactory, DiscoveryService, ModuleRef, type ContextId } from '@nestjs/core';
import { REQUEST_CONTEXT_ID } from '@nestjs/core/router/request/request-constants.js';
import { Engine } from '../engine/engine.js';
import type { Settings } from '../engine/settings.js';
import { currentJob } from '../worker/current-job.js';
import type { Handler } from '../worker/task-registry.js';
import type { TaskOptions } from '../workflow/plan.js';
import { applyPipes, checkGuards, intercept } from './enhancers.js';
import { TaskExecutionContext } from './execution-context.js';
import { Instances, isSingleton, type Resolver } from './instances.js';
import { type DecoratedTask, discoverTasks, twoHandlers } from './task-discovery.js';
import { SETTINGS } from './tokens.js';

type Methods = Record<string | symbol, Handler>;

/** What `ExecutionContext.getClass()` gives for a task that belongs to no class. */
class FunctionTask {}

/**
 * Registers tasks with the engine, inside their scope and their enhancers. It does not use Nest's
 * `ExternalContextCreator`, which would add the app's global enhancers: those are written for HTTP, and would crash a
 * task, reshape its result or swallow its failure.
 */
@Injectable()
export class TaskBinder {
  private readonly instances = new Instances();
  private readonly functionNames = new Set<string>();
  private decorated = new Map<string, DecoratedTask>();
  private optionInterceptors?: Promise<Resolver<NestInterceptor>[]>;

  constructor(
    private readonly engine: Engine,
    private readonly discovery: DiscoveryService,
    private readonly moduleRef: ModuleRef,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  /** Call it once every provider has been instantiated. */
  async bindDecorated(): Promise<void> {
    this.decorated = discoverTasks(this.discovery);
    for (const name of this.functionNames) this.refuseIfDecorated(name);
    const outermost = await this.resolveOptionInterceptors();
    for (const task of this.decorated.values()) {
      this.engine.tasks.register(task.name, await this.methodHandler(task, outermost), task.options);
    }
  }

  bindFunction(name: string, fn: Handler, options?: TaskOptions): void {
    this.refuseIfDecorated(name);
    // What is not a function goes to the registry as it is, to be refused there.
    const intercepted = this.settings.interceptors.length > 0 && typeof fn === 'function';
    this.engine.tasks.register(name, intercepted ? this.functionHandler(fn) : fn, options);
    this.functionNames.add(name);
  }

  private refuseIfDecorated(name: string): void {
    const task = this.decorated.get(name);
    if (task) throw twoHandlers(task);
  }

  private functionHandler(fn: Handler): Handler {
    return async (...args) => {
      const interceptors = await resolveAll(await this.resolveOptionInterceptors(), this.newScope());
      return intercept(interceptors, new TaskExecutionContext(FunctionTask, fn, args, currentJob()), () => fn(...args));
    };
  }

  private async methodHandler(task: DecoratedTask, outermost: Resolver<NestInterceptor>[]): Promise<Handler> {
    const { provider, type, prototype, method } = task;
    const guards = await this.declaredEnhancers<CanActivate>(task, GUARDS_METADATA);
    const interceptors = [
      ...outermost,
      ...(await this.declaredEnhancers<NestInterceptor>(task, INTERCEPTORS_METADATA)),
    ];
    const pipes = await this.declaredEnhancers<PipeTransform>(task, PIPES_METADATA);

    if (isSingleton(provider) && guards.length + interceptors.length + pipes.length === 0) {
      const instance: Methods = provider.instance;
      // Looked up at each call, so that a test can spy on the method.
      return (...args) => instance[method]!(...args);
    }

    const resolveInstance = this.instances.ofProvider<Methods>(provider);
    const declared = (prototype as Methods)[method]!;
    const types: Type[] = Reflect.getMetadata(PARAMTYPES_METADATA, prototype, method) ?? [];
    return async (...args) => {
      const scope = this.newScope();
      const context = new TaskExecutionContext(type, declared, args, currentJob());
      const instance = await resolveInstance(scope);
      await checkGuards(await resolveAll(guards, scope), context);
      return intercept(await resolveAll(interceptors, scope), context, async () => {
        if (pipes.length === 0) return instance[method]!(...args);
        // A pipe also judges an argument that is missing.
        const padded = Array.from({ length: Math.max(args.length, declared.length) }, (_, index) => args[index]);
        return instance[method]!(...(await applyPipes(await resolveAll(pipes, scope), padded, types)));
      });
    };
  }

  /** Those of the class, then those of the method. An override keeps those of the method that it overrides. */
  private async declaredEnhancers<T extends object>(task: DecoratedTask, key: string): Promise<Resolver<T>[]> {
    const { provider, type, prototype, method } = task;
    const resolvers: Resolver<T>[] = [];
    for (const target of new Set([type, (prototype as Methods)[method], type.prototype[method]])) {
      for (const enhancer of Reflect.getMetadata(key, target) ?? []) {
        resolvers.push(await this.instances.ofEnhancer<T>(enhancer, provider.host!));
      }
    }
    return resolvers;
  }

  /** A class that the app provides is used as provided. Any other is created beside the options, to see their `imports`. */
  private resolveOptionInterceptors(): Promise<Resolver<NestInterceptor>[]> {
    if (this.optionInterceptors) return this.optionInterceptors;
    const providers = this.discovery.getProviders();
    const provider = (token: unknown) => providers.find((candidate) => candidate.token === token);
    return (this.optionInterceptors = Promise.all(
      this.settings.interceptors.map(async (interceptor) => {
        const provided = provider(interceptor);
        return provided
          ? this.instances.ofProvider<NestInterceptor>(provided)
          : this.instances.ofEnhancer<NestInterceptor>(interceptor, provider(SETTINGS)!.host!);
      }),
    ));
  }

  /** The request scope of one attempt, opened at its first use. `REQUEST` resolves to the job. */
  private newScope(): () => ContextId {
    const job = currentJob();
    let contextId: ContextId | undefined;
    return () => {
      if (contextId) return contextId;
      contextId = ContextIdFactory.create();
      // This is where `ContextIdFactory.getByRequest()` looks.
      Object.defineProperty(job, REQUEST_CONTEXT_ID, { value: contextId });
      this.moduleRef.registerRequestByContextId(job, contextId);
      return contextId;
    };
  }
}

function resolveAll<T>(resolvers: Resolver<T>[], scope: () => ContextId): Promise<T[]> {
  return Promise.all(resolvers.map(async (resolve) => resolve(scope)));
}

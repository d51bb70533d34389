import type { Type } from '@nestjs/common';
import type { ContextId } from '@nestjs/core';
import { Injector } from '@nestjs/core/injector/injector.js';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';

/** Gives the instance that one attempt uses. `scope` names that attempt's request scope, and opens it if need be. */
export type Resolver<T> = (scope: () => ContextId) => T | Promise<T>;

export function isSingleton(provider: InstanceWrapper): boolean {
  return provider.isDependencyTreeStatic() && !provider.isTransient;
}

/**
 * Gets providers and enhancers from Nest's injector, as Nest's own transports do. `ModuleRef` would not do: it
 * cannot see the enhancers of a class that a factory provides, and cannot tell whether one that it creates is scoped.
 */
export class Instances {
  private readonly injector = new Injector();

  ofProvider<T>(provider: InstanceWrapper<T>): Resolver<T> {
    const host = provider.host!;
    return this.resolver(
      provider,
      host.controllers.get(provider.token) === provider ? host.controllers : host.providers,
    );
  }

  /** A class gets its dependencies from `host`. An instance is used as it is. */
  async ofEnhancer<T extends object>(enhancer: Type<T> | T, host: Module): Promise<Resolver<T>> {
    if (typeof enhancer !== 'function') return () => enhancer;
    const type = enhancer as Type<T>;
    if (!host.injectables.has(type)) {
      // The subtype only labels the class in Nest's graph inspector.
      const added = host.addInjectable(type, 'interceptor') as InstanceWrapper<T>;
      this.injector.loadPrototype(added, host.injectables as Map<Type, InstanceWrapper<T>>);
      await this.injector.loadInjectable(added, host);
    }
    return this.resolver(host.injectables.get(type) as InstanceWrapper<T>, host.injectables);
  }

  private resolver<T>(wrapper: InstanceWrapper<T>, collection: Module['providers']): Resolver<T> {
    const { instance, host } = wrapper;
    if (isSingleton(wrapper)) return () => instance;
    return (scope) => this.injector.loadPerContext(instance, host!, collection, scope(), wrapper);
  }
}

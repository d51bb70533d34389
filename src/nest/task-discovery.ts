import type { Type } from '@nestjs/common';
import type { DiscoveryService } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import { FlexiqError } from '../base/errors.js';
import { isSingleton } from './instances.js';
import { declarationsOf, type TaskDeclaration } from './task.decorator.js';

export interface DecoratedTask extends TaskDeclaration {
  provider: InstanceWrapper;
  type: Type;
}

/** Every `@Task` of the app, by name. */
export function discoverTasks(discovery: DiscoveryService): Map<string, DecoratedTask> {
  const providers = [...discovery.getProviders(), ...discovery.getControllers()].filter(({ isAlias }) => !isAlias);
  const tasks = new Map<string, DecoratedTask>();
  for (const task of providers.flatMap(tasksOf)) {
    const first = tasks.get(task.name);
    if (!first) tasks.set(task.name, task);
    else if (first.method !== task.method || first.provider.instance !== task.provider.instance) {
      throw new FlexiqError(
        'INVALID_TASK',
        `The task "${task.name}" has two handlers: ${describeTask(first)} and ${describeTask(task)}. ` +
          (first.type === task.type && first.method === task.method
            ? `Provide ${task.type.name} once, and export it to the modules that need it.`
            : 'Give each its own name.'),
      );
    }
  }
  return tasks;
}

export function describeTask({ type, method, provider }: DecoratedTask): string {
  return `${type.name}.${String(method)}() in ${provider.host?.name}`;
}

function tasksOf(provider: InstanceWrapper): DecoratedTask[] {
  const { instance, token } = provider;
  // The token speaks for a scoped factory, which has no instance yet, and for a stand-in from `overrideProvider`.
  const prototype = [Object.getPrototypeOf(Object(instance)), (token as Type).prototype].find(
    (candidate) => candidate && declarationsOf(candidate).length > 0,
  );
  if (!prototype) return [];
  return declarationsOf(prototype)
    .filter(({ method }) => !isSingleton(provider) || typeof instance?.[method] === 'function')
    .map((declaration) => ({ ...declaration, provider, type: prototype.constructor }));
}

import type { Type } from '@nestjs/common';
import type { DiscoveryService } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import { quote } from '../base/check.js';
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
      throw twoHandlers(first, task);
    }
  }
  return tasks;
}

/** @param second Absent when it is a function given to `queue.task()`. */
export function twoHandlers(first: DecoratedTask, second?: DecoratedTask): FlexiqError {
  const handlers = `${describeTask(first)} and ${second ? describeTask(second) : 'a queue.task() call'}`;
  const providedTwice = first.type === second?.type && first.method === second.method;
  const fix = providedTwice
    ? `Provide ${first.type.name} once, and export it to the modules that need it.`
    : 'Give each its own name.';
  return new FlexiqError('INVALID_TASK', `The task ${quote(first.name)} has two handlers: ${handlers}. ${fix}`);
}

function describeTask({ type, method, provider }: DecoratedTask): string {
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

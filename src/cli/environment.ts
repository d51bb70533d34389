import * as v from 'valibot';
import { checkValue, type Rule } from '../base/check.js';
import { DEFAULT_NAMESPACE, namespaceName } from '../engine/options.js';
import { brokerUrl, databaseUrl } from '../engine/storage-options.js';

export function readNamespace(): string {
  return read('FLEXIQ_NAMESPACE', v.optional(namespaceName, DEFAULT_NAMESPACE));
}

export function readDatabaseUrl(): string {
  return read('DATABASE_URL', databaseUrl);
}

export function readBrokerUrl(): string | undefined {
  return read('AMQP_URL', v.optional(brokerUrl));
}

/** A shell makes no difference between a variable that is empty and one that is not set. */
function read<T>(variable: string, rule: Rule<T>): T {
  return checkValue(rule, process.env[variable]?.trim() || undefined, variable, 'INVALID_OPTIONS');
}

import type { CanActivate, ModuleMetadata, Type } from '@nestjs/common';
import * as v from 'valibot';
import { checkOptions, optionsOf } from '../base/check.js';

export type Guard = CanActivate | Type<CanActivate>;

export interface FlexiqDashboardOptions {
  /** Where it is served, below the app's global prefix. Default: `'flexiq'`. */
  path?: string;
  /** Every request must pass them all, after the app's global guards. At least one is needed. */
  guards: Guard[];
  /** Modules that export what the guards inject. */
  imports?: ModuleMetadata['imports'];
}

const PATH_RULE = 'a path such as "admin/flexiq", made of letters, digits and any of - _ . ~ /';
const GUARDS_RULE =
  "a list of at least one guard, such as [AdminGuard]: the dashboard shows your runs' data, and can retry and cancel them";

const dashboardOptions = optionsOf({
  path: v.optional(
    v.pipe(v.string(PATH_RULE), v.trim(), v.regex(/^(\/?[\w.~-]+(\/[\w.~-]+)*\/?|\/)$/, PATH_RULE)),
    'flexiq',
  ),
  guards: v.pipe(
    v.array(
      v.custom<Guard>(isGuard, 'a named class with a canActivate method, or an object that has one'),
      GUARDS_RULE,
    ),
    v.nonEmpty(GUARDS_RULE),
  ),
  imports: v.optional(v.custom<NonNullable<ModuleMetadata['imports']>>(Array.isArray, 'an array of modules'), () => []),
});

export function checkDashboardOptions(options: unknown) {
  return checkOptions(dashboardOptions, options, 'of FlexiqDashboardModule');
}

/** Nest passes over anything else without a word, which would leave the dashboard open. */
function isGuard(given: unknown): boolean {
  const instance: unknown = typeof given === 'function' ? given.name && given.prototype : given;
  return typeof Object(instance).canActivate === 'function';
}

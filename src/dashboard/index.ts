export { FlexiqDashboardModule } from './dashboard.module.js';
export type { FlexiqDashboardOptions } from './options.js';

/** The name of the module's own TypeORM DataSource, for `@InjectDataSource()` and `@InjectRepository()`. */
export const FLEXIQ_DATA_SOURCE = 'flexiq';

export const OPTIONS = 'flexiq:options';
export const SETTINGS = 'flexiq:settings';
export const STORAGE = 'flexiq:storage';

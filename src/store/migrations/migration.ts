export interface Migration {
  version: number;
  name: string;
  /** The oldest version whose replicas can keep running once this is applied. */
  usableFrom: number;
  sql(schema: string): string;
}

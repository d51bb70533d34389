import { millis, timestamp } from './sql.js';

/** The server copies a parameter several times. Past about this size, each copy takes fresh pages from the kernel. */
const BATCH_LENGTH = 2 ** 16;

type ColumnType = 'uuid' | 'text' | 'int' | 'bigint' | 'float8' | 'boolean' | 'json' | 'time';

/**
 * The columns of a set-based statement, whose text is the same for any number of rows.
 *
 * Each column travels as one text with a line per row, and an empty line for null. Unlike an array literal that needs
 * no escaping, which is safe because all text here is either JSON or a name without control characters.
 */
export class Columns<Row> {
  /** For `INSERT INTO table (…)`. */
  readonly names: string;
  /** A subquery of the rows that `values` encodes. It uses the first parameters of the statement. */
  readonly given: string;
  /** The same, with the position of each row, from 0, as `span`. */
  readonly numbered: string;
  /** The first parameter that `given` leaves free. */
  readonly nextParameter: string;
  private readonly fields: { key: keyof Row & string; name: string; type: ColumnType }[];

  constructor(types: { [Key in keyof Row]-?: ColumnType }) {
    this.fields = (Object.entries(types) as [keyof Row & string, ColumnType][]).map(([key, type]) => ({
      key,
      name: `"${key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`)}"`,
      type,
    }));
    this.names = this.fields.map(({ name }) => name).join(', ');
    this.nextParameter = `$${this.fields.length + 1}`;
    const casts = this.fields.map(
      ({ name, type }) => `${type === 'time' ? timestamp(name) : `${name}::${type}`} AS ${name}`,
    );
    const lines = this.fields.map((_, position) => `string_to_array($${position + 1}, E'\\n', '')`);
    this.given = `(SELECT ${casts.join(', ')} FROM unnest(${lines.join(', ')}) AS line (${this.names}))`;
    this.numbered = `(SELECT *, row_number() OVER () - 1 AS span FROM ${this.given} given)`;
  }

  values(rows: readonly Row[]): string[] {
    return this.fields.map(({ key, type }) =>
      rows.map((row) => (type === 'json' && row[key] != null ? JSON.stringify(row[key]) : row[key])).join('\n'),
    );
  }

  /** The values of as many statements as rows with long texts need. */
  *batches(rows: readonly Row[], lengthOf: (row: Row) => number, maxLength = BATCH_LENGTH): Generator<string[]> {
    for (let from = 0, to = 0; from < rows.length; from = to) {
      for (let length = 0; to < rows.length && length < maxLength; to++) length += lengthOf(rows[to]!);
      yield this.values(rows.slice(from, to));
    }
  }

  /** A select list that reads these columns of `table` back as a `Row`. */
  of(table: string): string {
    return this.fields
      .map(({ key, name, type }) => `${type === 'time' ? millis(`${table}.${name}`) : `${table}.${name}`} AS "${key}"`)
      .join(', ');
  }
}

import { readFile } from 'node:fs/promises';
import { parse } from 'csv-parse/sync';

const COLUMNS = ['order', 'product', 'quantity'] as const;

export interface Row {
  line: number;
  fields: Record<(typeof COLUMNS)[number], string>;
  /** What is wrong with it that shows only beside the other rows. */
  problem?: string;
}

/** Reads a CSV file as spreadsheets save it. Its columns may come in any order, among others, under a title. */
export async function readRows(path: string): Promise<Row[]> {
  const records: { line: number; cells: string[] }[] = [];
  const content = await readFile(path);
  parse(content, {
    bom: true,
    // Spreadsheets differ by language. The header holds only names, so its separator is the file's.
    delimiter: /[,;\t]/.exec(content.toString())?.[0] ?? ',',
    record_delimiter: ['\r\n', '\n', '\r'],
    trim: true,
    relax_quotes: true,
    relax_column_count: true,
    skip_records_with_empty_values: true,
    on_record: (cells, { lines }) =>
      void records.push({ line: lines, cells: cells.map((cell) => cell.trim().normalize()) }),
  });

  const namesIn = (cells: string[]) => cells.map((cell) => cell.toLowerCase());
  const hasOnce = (names: string[], column: string) => names.filter((name) => name === column).length === 1;
  const headerAt = records.findIndex(({ cells }) => COLUMNS.every((column) => hasOnce(namesIn(cells), column)));
  if (headerAt < 0) throw new Error(`No row of ${path} names each of these columns once: ${COLUMNS.join(', ')}.`);
  const header = namesIn(records[headerAt]!.cells);

  const firstLines = new Map<string, number>();
  return records.slice(headerAt + 1).map(({ line, cells }) => {
    const cell = (name: string) => cells[header.indexOf(name)] ?? '';
    const row = { line, fields: { order: cell('order'), product: cell('product'), quantity: cell('quantity') } };
    if (cells.slice(header.length).some(Boolean)) return { ...row, problem: 'it has more cells than the header' };
    if (cells.some((text) => /[\0\uFFFD]/.test(text)))
      return { ...row, problem: 'it has bytes that are not UTF-8 text' };
    const firstLine = firstLines.get(row.fields.order);
    if (firstLine) return { ...row, problem: `its order is on line ${firstLine} too` };
    if (row.fields.order) firstLines.set(row.fields.order, line);
    return row;
  });
}

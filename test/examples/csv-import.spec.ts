import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readRows } from '../../examples/csv-import/rows.js';
import { scratchDirectory } from '../support/scratch.js';
import { runExample } from './run-example.js';

const cwd = scratchDirectory('csv-import');

function fileWith(content: string | Buffer) {
  writeFileSync(join(cwd, 'input.csv'), content);
  return join(cwd, 'input.csv');
}

describe('the CSV import example', () => {
  const run = (...args: string[]) => runExample('csv-import', cwd, args);

  it('imports the good rows, more of them on a retry, many in batches, and none of a file that is mostly bad', async () => {
    const badQuantity = 'Rejected  Line 13: the quantity "a dozen" is not plain digits, from 1 up.';

    const first = await run('import', resolve('examples/csv-import/orders.csv'));
    expect(first).toEqual({
      lines: [
        expect.stringMatching(/^Run +\S+$/),
        'Rejected  Line 8: the product "cocoa" is not in the catalogue.',
        badQuantity,
        'Imported  18 orders',
        'Shop      18 orders, 1676 units',
      ],
      stderr: '',
      exitCode: 0,
    });

    const retried = await run('retry', first.lines[0]!.split(/ +/)[1]!, '--add-product', 'cocoa');
    expect(retried.lines).toEqual([
      first.lines[0],
      badQuantity,
      'Imported  19 orders',
      'Shop      19 orders, 1683 units',
    ]);

    const rows = Array.from({ length: 1_001 }, (_, index) => `B-${index},tea,2\n`);
    const large = await run('import', fileWith(`order,product,quantity\n${rows.join('')}`));
    expect(large.lines.slice(1)).toEqual(['Imported  1001 orders', 'Shop      1020 orders, 3685 units']);

    const bad = await run('import', fileWith('order,product,quantity\nC-1,tea,1\nC-2,tea,1.000\n'));
    expect(bad.exitCode).toBe(1);
    expect(bad.lines.slice(-2)).toEqual([expect.stringMatching(/^Failed.*Line 3.*"1.000"/), large.lines.at(-1)]);
  }, 120_000);

  describe('reading a file', () => {
    const CLEAN = 'order,product,quantity\nA-1,crème,2\nA-2,tea,3\n';
    const read = (content) => readRows(fileWith(content));

    it.each([
      ['with a byte-order mark and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
      ['with semicolons', CLEAN.replaceAll(',', ';')],
      ['with tabs, in UTF-16', Buffer.from(`\uFEFF${CLEAN.replaceAll(',', '\t')}`, 'utf16le')],
      ['with spaces and empty rows', `\n${CLEAN.replaceAll(',', ' , ')} , , \n\n`],
      ['under a title', `Orders of May,,\n\n${CLEAN}`],
      ['with decomposed accents', CLEAN.normalize('NFD')],
      ['with other columns, in another order', 'Quantity,Note,Product,ORDER\n2,"a, b; c",crème,A-1\n3,5" tin,tea,A-2'],
    ])('gives the same rows %s', async (_, content) => {
      expect(await read(content)).toEqual([
        { line: expect.any(Number), fields: { order: 'A-1', product: 'crème', quantity: '2' } },
        { line: expect.any(Number), fields: { order: 'A-2', product: 'tea', quantity: '3' } },
      ]);
    });

    it.each([
      ['an unquoted comma', `${CLEAN}A-3,tea,1,500\n`, 'it has more cells than the header'],
      ['an order twice', `${CLEAN}A-1,tea,1\n`, 'its order is on line 2 too'],
      ['another encoding', Buffer.from(`${CLEAN}A-3,thé,1\n`, 'latin1'), 'it has bytes that are not UTF-8 text'],
    ])('marks a row with %s', async (_, content, problem) => {
      expect((await read(content)).at(-1)).toMatchObject({ line: 4, problem });
    });

    it.each(['', 'order,product\n', 'order,product,quantity,quantity\n'])('refuses the header %j', async (content) => {
      await expect(read(content)).rejects.toThrow('each of these columns once: order, product, quantity');
    });
  });
});

import { PGlite } from '@electric-sql/pglite';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';

export interface Order {
  id: string;
  product: string;
  quantity: number;
}

/** The app's own database. It is PGlite, in ./.flexiq-shop, so that the example needs no server. */
@Injectable()
export class Shop implements OnModuleInit, OnModuleDestroy {
  private readonly database = new PGlite('.flexiq-shop');

  async onModuleInit(): Promise<void> {
    await this.database.exec(`
      CREATE TABLE IF NOT EXISTS products (name text PRIMARY KEY);
      CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, product text REFERENCES products, quantity int);
    `);
    for (const product of ['coffee', 'tea', 'crème']) await this.addProduct(product);
  }

  onModuleDestroy(): Promise<void> {
    return this.database.close();
  }

  async addProduct(name: string): Promise<void> {
    await this.database.query('INSERT INTO products VALUES ($1) ON CONFLICT DO NOTHING', [name.normalize()]);
  }

  async sells(product: string): Promise<boolean> {
    const { rows } = await this.database.query('SELECT FROM products WHERE name = $1', [product]);
    return rows.length > 0;
  }

  /** An upsert, because a task can run more than once. */
  async save(orders: Order[]): Promise<void> {
    await this.database.query(
      `INSERT INTO orders SELECT * FROM json_populate_recordset(NULL::orders, $1)
       ON CONFLICT (id) DO UPDATE SET product = excluded.product, quantity = excluded.quantity`,
      [orders],
    );
  }

  async totals(): Promise<{ orders: number; units: number }> {
    const sql = 'SELECT count(*) AS orders, coalesce(sum(quantity), 0) AS units FROM orders';
    return (await this.database.query<{ orders: number; units: number }>(sql)).rows[0]!;
  }
}

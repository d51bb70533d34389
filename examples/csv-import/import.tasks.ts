import { Injectable } from '@nestjs/common';
import { NonRetryableError, Task } from 'nestjs-flexiq';
import { readRows, type Row } from './rows.js';
import { type Order, Shop } from './shop.js';

@Injectable()
export class ImportTasks {
  constructor(private readonly shop: Shop) {}

  @Task('readRows', { maxRetries: 0 })
  read(path: string): Promise<Row[]> {
    return readRows(path);
  }

  // A bad row would be as bad on the next attempt. Any other error, such as the database's, is retried.
  @Task('checkRow')
  async check({ line, fields, problem }: Row): Promise<Order> {
    const reject = (why: string) => new NonRetryableError(`Line ${line}: ${why}.`);
    const { order, product, quantity } = fields;
    if (problem) throw reject(problem);
    if (!order) throw reject('the order has no number');
    if (!/^[1-9]\d{0,8}$/.test(quantity)) throw reject(`the quantity "${quantity}" is not plain digits, from 1 up`);
    if (!(await this.shop.sells(product))) throw reject(`the product "${product}" is not in the catalogue`);
    return { id: order, product, quantity: Number(quantity) };
  }

  @Task('keepValid')
  keepValid(outcomes: PromiseSettledResult<Order>[]): Order[] {
    return outcomes.filter((outcome) => outcome.status === 'fulfilled').map(({ value }) => value);
  }

  @Task('saveOrders')
  save(orders: Order[]): Promise<void> {
    return this.shop.save(orders);
  }

  @Task('countOrders')
  count(saved: unknown[]): number {
    return saved.length;
  }
}

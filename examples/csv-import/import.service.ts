import { Injectable } from '@nestjs/common';
import { FlexiqService } from 'nestjs-flexiq';

@Injectable()
export class ImportService {
  constructor(private readonly queue: FlexiqService) {}

  /**
   * Rows are checked one by one, because a batch fails as a whole, and saved in batches, because that is faster.
   * With more than a tenth of them bad it is probably the wrong file, so the run fails and nothing is saved.
   */
  submit(path: string) {
    return this.queue.workflows
      .define('import-orders')
      .step('read', 'readRows')
      .fanOut('check', { after: 'read', task: 'checkRow', toleratedFailures: '10%' })
      .fanIn('valid', { after: 'check', task: 'keepValid' })
      .fanOut('save', { after: 'valid', task: 'saveOrders', batchSize: 500, concurrency: 2 })
      .fanIn('count', { after: 'save', task: 'countOrders' })
      .submit({ input: path });
  }

  /** Checks only the rejected rows again, such as after their product was added, and repeats the steps after that. */
  async retry(runId: string) {
    const handle = this.queue.workflows.handle(runId);
    await handle.retry();
    return handle;
  }
}

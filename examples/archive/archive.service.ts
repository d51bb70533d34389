import { Injectable } from '@nestjs/common';
import { FlexiqService } from 'nestjs-flexiq';
import type { Transfer } from './archive.tasks.js';

@Injectable()
export class ArchiveService {
  constructor(private readonly queue: FlexiqService) {}

  /** Each file goes through the pipeline at its own pace. The cap bounds how many scratch files exist at once. */
  submit(folders: Transfer) {
    const pipeline = this.queue.workflows
      .define('archive-file')
      .step('compress', 'compress')
      .step('verify', 'verify', { after: 'compress' })
      .step('publish', 'publish', { after: 'verify' })
      .step('cleanUp', 'removeScratch', { after: 'publish', condition: 'always' });

    return this.queue.workflows
      .define('archive-folder')
      .step('plan', 'planTransfers')
      .fanOut('file', { after: 'plan', workflow: pipeline, concurrency: 4, toleratedFailures: '100%' })
      .submit({ input: folders });
  }
}

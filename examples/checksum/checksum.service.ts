import { Injectable } from '@nestjs/common';
import { FlexiqService } from 'nestjs-flexiq';

@Injectable()
export class ChecksumService {
  constructor(private readonly queue: FlexiqService) {}

  /** One child job per file, however many `list` finds. An unreadable file does not fail the others. */
  submit(folder: string) {
    return this.queue.workflows
      .define('checksum')
      .step('list', 'listFiles')
      .fanOut('checksum', { after: 'list', task: 'checksumFile', toleratedFailures: '100%' })
      .fanIn('summary', { after: 'checksum', task: 'summarize' })
      .submit({ input: folder });
  }
}

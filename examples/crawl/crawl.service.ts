import { Injectable } from '@nestjs/common';
import { FlexiqService } from 'nestjs-flexiq';

@Injectable()
export class CrawlService {
  constructor(private readonly queue: FlexiqService) {}

  submit(site: string) {
    return this.queue.workflows
      .define('crawl')
      .step('sitemap', 'readSitemap')
      .fanOut('page', { after: 'sitemap', task: 'countWords', toleratedFailures: '10%' })
      .fanIn('report', { after: 'page', task: 'reportCrawl', stream: true })
      .submit({ input: site });
  }
}

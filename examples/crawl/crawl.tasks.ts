import { Injectable } from '@nestjs/common';
import { currentJob, NonRetryableError, RetryAfterError, Task } from 'nestjs-flexiq';

const DEFAULT_PAUSE_MS = 5_000;

export interface Report {
  pages: number;
  words: number;
  errors: string[];
}

@Injectable()
export class CrawlTasks {
  @Task('readSitemap', { queue: 'http', timeoutMs: 30_000 })
  async readSitemap(site: string): Promise<string[]> {
    return wordsOf(await download(new URL('/sitemap.txt', site).href));
  }

  @Task('countWords', { queue: 'http', timeoutMs: 30_000 })
  async countWords(url: string): Promise<number> {
    return wordsOf(await download(url)).length;
  }

  @Task('reportCrawl')
  async report(outcomes: AsyncIterable<PromiseSettledResult<number>>): Promise<Report> {
    const report: Report = { pages: 0, words: 0, errors: [] };
    for await (const outcome of outcomes) {
      if (outcome.status === 'rejected') {
        report.errors.push(outcome.reason.message);
      } else {
        report.pages++;
        report.words += outcome.value;
      }
    }
    return report;
  }
}

async function download(url: string): Promise<string> {
  const response = await fetch(url, { signal: currentJob().signal });
  const body = await response.text();
  if (response.ok) return body;
  // Being asked to wait is no failure: it spends no attempt, and the job holds no slot meanwhile.
  if (response.status === 429) throw new RetryAfterError(pauseMs(response.headers.get('retry-after') ?? ''));
  const message = `${url} answered ${response.status}`;
  throw response.status < 500 ? new NonRetryableError(message) : new Error(message);
}

/** `Retry-After` is a number of seconds, or a date. */
function pauseMs(retryAfter: string): number {
  const ms = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1_000 : Date.parse(retryAfter) - Date.now();
  return Number.isFinite(ms) ? ms : DEFAULT_PAUSE_MS;
}

function wordsOf(text: string): string[] {
  return text.match(/\S+/g) ?? [];
}

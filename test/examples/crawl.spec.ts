import { scratchDirectory } from '../support/scratch.js';
import { runExample } from './run-example.js';

describe('the crawl example', () => {
  it("stays under the site's limit, comes back after a 429, and asks once for a page that is gone", async () => {
    expect(await runExample('crawl', scratchDirectory('crawl'))).toEqual({
      lines: [
        'Crawled   24 pages, 312 words',
        expect.stringMatching(/^Broken {4}http:\/\/127\.0\.0\.1:\d+\/13 answered 404$/),
        'Requests  28',
        '429s      2 as the site was busy, 0 for going too fast',
      ],
      stderr: '',
      exitCode: 0,
    });
  });
});

import { type Browser, chromium, type Page } from 'playwright-core';
import { findBinary } from '../support/servers/binaries.js';

/**
 * Gives each test of the enclosing block a way to open pages in Chromium. A test fails if a page throws, or does
 * anything that its content security policy forbids.
 */
export function useBrowser() {
  let browser: Browser;
  const pages: Page[] = [];
  const complaints: string[] = [];

  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findBinary('chromium') });
  });
  afterEach(async () => {
    await Promise.all(pages.splice(0).map((page) => page.close()));
    expect(complaints.splice(0)).toEqual([]);
  });
  afterAll(() => browser.close());

  return async (url: string, options = {}) => {
    const page = await browser.newPage(options);
    pages.push(page);
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on('console', (line) => /Security Policy|Trusted/.test(line.text()) && complaints.push(line.text()));
    await page.goto(url);
    return page;
  };
}

export function region(page: Page, name: string) {
  return page.getByRole('region', { name, exact: true });
}

/** Waits until a run's page shows it in a state. */
export function showsState(page: Page, state: string) {
  return page.locator('.run-heading').getByText(state, { exact: true }).waitFor();
}

export async function confirm(page: Page, action: string) {
  await page.getByRole('button', { name: `${action}…` }).click();
  await page.getByRole('dialog').getByRole('button', { name: action }).click();
}

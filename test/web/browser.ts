/** Real Chromium. A test fails if its page throws, breaks its CSP, asks another origin or puts a key in a URL. */
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

const DESKTOP = { width: 1280, height: 860 };
export const PHONE = { width: 320, height: 640 };

function findChromium() {
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  const paths = (process.env.PATH ?? '').split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const found = process.env.CHROMIUM ?? paths.find(existsSync);
  if (!found) throw new Error('There is no Chromium on PATH. Install it, or set CHROMIUM to its path.');
  return found;
}

export async function startBrowser() {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });

  /** `key` is entered as a user enters it. The other options are Playwright's, for a context. */
  async function open(url, { key = undefined, ...options } = {}) {
    const context = await browser.newContext({ viewport: DESKTOP, ...options });
    const faults = [];
    const { origin } = new URL(url);
    await context.route(
      (target) => target.origin !== origin,
      (route) => route.abort(),
    );
    context.on('request', (request) => {
      const asked = request.url();
      if (new URL(asked).origin !== origin || (key && asked.includes(key))) faults.push(`request: ${asked}`);
    });
    context.on('weberror', (error) => faults.push(`error: ${error.error().stack}`));
    context.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
    await context.exposeFunction('reportViolation', (directive) => faults.push(`CSP: ${directive}`));
    await context.addInitScript(() =>
      addEventListener('securitypolicyviolation', (event) => reportViolation(event.effectiveDirective)),
    );
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    const page = Object.assign(await context.newPage(), { faults });
    await page.goto(url);
    if (key) await enterKey(page, key);
    return page;
  }
  return { open, close: () => browser.close() };
}

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const field = (scope, name) => scope.getByLabel(new RegExp(`^${name}\\s*(\\(optional\\))?$`));
export const shows = (locator, text) => expect.poll(() => locator.innerText()).toContain(text);
export const reaches = (page, state) => shows(page.getByRole('status', { name: 'State' }), state);

export async function enterKey(page, key) {
  await button(page.getByRole('banner'), 'Enter API key').click();
  await field(page, 'API key').fill(key);
  await button(page, 'Use key').click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

/** Checks the view in both colour schemes and at both widths. With `SCREENSHOTS=FOLDER`, it saves each. */
export async function audit(page, name) {
  await page.evaluate(axe.source);
  for (const [size, viewport] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
    for (const colorScheme of ['dark', 'light']) {
      const view = `${name}-${size}-${colorScheme}`;
      await page.setViewportSize(viewport);
      await page.emulateMedia({ colorScheme });
      if (process.env.SCREENSHOTS) {
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${view}.png`), fullPage: true, caret: 'initial' });
      }
      const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
      const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`));
      expect(found, view).toEqual([]);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBeLessThanOrEqual(viewport.width);
    }
  }
}

import { afterAll, beforeAll, expect, test } from 'vitest';
import { startWorld } from '../support/world.js';
import { audit, button, enterKey, field, PHONE, region, shows, startBrowser } from './browser.js';
import { HOSTILE } from './fixtures.js';

let world, browser, home, fx, hostile;

const card = (name, id, tags) => ({
  name,
  description: `The ${name}.`,
  skills: [{ id, name: id, description: id, tags }],
});
const names = (page) => region(page, 'Results').getByRole('heading').allInnerTexts();
const lists = (page, ...expected) => expect.poll(async () => (await names(page)).sort()).toEqual(expected);

beforeAll(async () => {
  [world, browser] = await Promise.all([startWorld(), startBrowser()]);
  home = `${world.nodes.gateway.url}/`;
  const listing = (access) => ({ registries: [world.registry.party], access });
  fx = await world.host(
    'fx',
    {
      card: card('FX desk', 'quote', []),
      execute: (turn) =>
        turn.message.parts[0].data.amount === '13.0'
          ? turn.status('TASK_STATE_FAILED', 'No.')
          : turn.complete([{ data: { settlementId: 's-1' } }]),
    },
    {
      listing: listing('Write to the desk.'),
      addConsumers: [world.a.party],
      fee: { amount: '0.0000000001', currency: 'USD' },
      cap: { amount: '9007199254740993.5', currency: 'USD' },
      capabilities: ['settlement'],
      latencyTargetMs: '60000',
      maxRequestsPerDay: '1000',
    },
  );
  await world.host(
    'kyc',
    { card: card('KYC check', 'screen', ['compliance']) },
    { fee: { amount: '2.5', currency: 'USD' } },
  );
  const skill = { id: HOSTILE, name: HOSTILE, description: HOSTILE, tags: [HOSTILE], examples: [HOSTILE] };
  hostile = await world.host(
    'hostile',
    { card: { name: HOSTILE, description: HOSTILE, version: HOSTILE, skills: [skill] } },
    { listing: listing(`javascript:alert(3) ${HOSTILE}`), addConsumers: [world.b.party] },
  );
});
afterAll(() => Promise.all([browser.close(), world.close()]));

test('public agents show without a key, and private ones only while it is held', async () => {
  const page = await browser.open(home);
  await lists(page, HOSTILE, 'FX desk');
  await button(page, 'Enter API key').click();
  await field(page, 'API key').fill('wrong');
  await button(page, 'Use key').click();
  await shows(page.getByRole('alert'), 'not known here');
  await audit(page, 'key');
  await page.keyboard.press('Escape');

  await enterKey(page, ` Bearer ${world.a.key} `);
  await lists(page, HOSTILE, 'FX desk', 'KYC check');
  await audit(page, 'search');
  await page.reload();
  await lists(page, HOSTILE, 'FX desk', 'KYC check');
  expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });
  expect(await page.content()).not.toContain(world.a.key);

  await page.getByRole('link', { name: 'KYC check' }).click();
  await region(page, 'Terms').waitFor();
  await button(page, 'Forget key').click();
  await shows(page.getByRole('alert'), 'private, or does not exist');
  expect(await page.content()).not.toContain('KYC check');
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});

test('search and filters narrow the list, and live in the address', async () => {
  const page = await browser.open(home, { key: world.a.key });
  await page.getByRole('searchbox').pressSequentially('fx desk', { delay: 150 });
  await lists(page, 'FX desk');
  await page.reload();
  await lists(page, 'FX desk');
  expect(await page.getByRole('searchbox').inputValue()).toBe('fx desk');
  await page.getByRole('searchbox').fill('zebra');
  await shows(region(page, 'Results'), 'No agent matches.');
  const clear = () => page.getByRole('link', { name: 'Clear search and filters' }).click();
  await clear();

  await page.getByRole('checkbox', { name: 'payments' }).click();
  await lists(page, 'FX desk');
  await page.getByRole('checkbox', { name: 'compliance' }).click();
  await lists(page, 'FX desk', 'KYC check');
  await shows(region(page, 'Results'), '2 agents');
  await field(page, 'Fee of at most: amount').fill('1');
  await field(page, 'Fee of at most: currency').fill('usd');
  await button(page, 'Apply amounts').click();
  await lists(page, 'FX desk');
  await clear();

  await page.getByRole('checkbox', { name: 'I have a role' }).click();
  await lists(page, 'FX desk', 'KYC check');
  await field(page, 'Takes a request of: amount').fill('9007199254740993.6');
  await field(page, 'Takes a request of: currency').fill('USD');
  await page.keyboard.press('Enter');
  await lists(page, 'KYC check');
});

test('an agent shows its exact terms, its provenance and the records that the caller sees', async () => {
  const client = await fx.client();
  for (const amount of ['1', '2', '3', '13']) await client.send({ amount, currency: 'USD' });
  const detail = () => world.http('get', `/v1${fx.path}`);
  await expect.poll(async () => (await detail()).body.trackRecord.records).toBe(4);

  const page = await browser.open(`${home}#${fx.path}`, { key: world.a.key });
  for (const text of ['0.0000000001 USD', '9,007,199,254,740,993.50 USD', '996 left today', '60 s']) {
    await shows(region(page, 'Terms'), text);
  }
  await shows(region(page, 'Provenance'), (await detail()).body.provenance.contractId);
  await shows(region(page, 'Track record'), 'Succeeded\n75%');
  const height = async (outcome) => (await page.locator(`.daily rect.${outcome}`).last().boundingBox()).height;
  expect((await height('success')) / (await height('failure'))).toBeCloseTo(3, 1);
  await page.getByText('Each day, as a table').click();
  await audit(page, 'agent');

  await button(page, 'Forget key').click();
  await shows(region(page, 'Track record'), 'needs an API key');
  await enterKey(page, world.b.key);
  await shows(region(page, 'Track record'), 'No records yet.');
  await shows(region(page, 'Try it'), 'Write to the desk.');
  expect(await button(page, 'Send task').count()).toBe(0);
});

test("a card's text stays text", async () => {
  const page = await browser.open(`${home}#${hostile.path}`);
  await shows(page.getByRole('heading', { level: 1 }), HOSTILE);
  await shows(region(page, 'Try it'), 'javascript:alert(3)');
  await page.getByText('Examples').click();
  expect(await page.locator('main :is(img, script, a:not([href^="#"]))').count()).toBe(0);
  await audit(page, 'hostile-card');
});

test('the policy stops inline code and markup, and the tests notice when it does', async () => {
  const page = await browser.open(home);
  await page.evaluate(() => document.body.setAttribute('style', 'display: none'));
  await expect(page.evaluate(() => document.body.insertAdjacentHTML('beforeend', '<b>'))).rejects.toThrow('Trusted');
  await expect.poll(() => page.faults).toEqual(['CSP: style-src-attr', 'CSP: require-trusted-types-for']);
  page.faults.length = 0;
});

test('on a phone, the filters start folded, so the results are on the first screen', async () => {
  const page = await browser.open(home, { viewport: PHONE });
  await lists(page, HOSTILE, 'FX desk');
  expect((await region(page, 'Results').boundingBox()).y).toBeLessThan(PHONE.height);
  expect(await page.getByRole('checkbox').count()).toBe(0);
  await page.getByText('Filters', { exact: true }).click();
  await page.getByRole('checkbox', { name: 'payments' }).click();
  await lists(page, 'FX desk');
});

test('it follows the colour scheme', async () => {
  const page = await browser.open(home, { colorScheme: 'dark' });
  const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  expect(await red()).toBeLessThan(50);
  await page.emulateMedia({ colorScheme: 'light' });
  expect(await red()).toBeGreaterThan(200);
});

test('it says when it is loading, when it has failed and when there is nothing', async () => {
  const page = await browser.open(`${home}#/tasks`);
  await shows(page.getByRole('main'), 'Enter an API key to see your tasks.');
  await enterKey(page, world.b.key);
  await shows(page.getByRole('main'), 'No tasks yet.');

  const held = new Promise((resolve) => page.route('**/v1/agents?*', resolve, { times: 1 }));
  await page.getByRole('link', { name: 'Agents', exact: true }).click();
  await shows(region(page, 'Results'), 'Loading agents');
  await (await held).abort();
  await shows(page.getByRole('alert'), 'The server did not answer.');
  await audit(page, 'failure');
  await button(page, 'Try again').click();
  await lists(page, HOSTILE, 'FX desk', 'KYC check');

  for (const [place, text] of [
    ['/tasks/missing', 'There is no task missing'],
    ['/%zz', 'Page not found'],
    ['/tasks/..', 'Page not found'],
  ]) {
    await page.goto(`${home}#${place}`);
    await shows(page.getByRole('main'), text);
  }
});

test('a long list has pages', async () => {
  for (let n = 0; n < 20; n++) await world.expose(`bulk-${n}`, fx.upstream.url, { addConsumers: [world.a.party] });
  const page = await browser.open(home, { key: world.a.key });
  const links = () =>
    region(page, 'Results')
      .locator('h2 a')
      .evaluateAll((all) => all.map(({ hash }) => hash));
  await expect.poll(links).toHaveLength(20);
  const first = await links();
  await page.getByRole('link', { name: 'Next page' }).click();
  await expect.poll(links).toHaveLength(3);
  expect(new Set([...first, ...(await links())]).size).toBe(23);
  await page.goBack();
  await expect.poll(links).toEqual(first);
});

test('a server with no gateway says so, and one with an anonymous party asks for no key', async () => {
  const { gateway } = world.configs;
  gateway.anonymousParty = world.a.party;
  await world.restart('gateway');
  const page = await browser.open(`${home}#${fx.path}`);
  await button(page, 'Send task').waitFor();

  delete gateway.gateway;
  gateway.registry.gatewayUrl = 'https://gateway.example';
  await world.restart('gateway');
  await page.reload();
  await shows(region(page, 'Try it'), 'takes no tasks');
  await shows(region(page, 'Call it from a shell'), 'https://gateway.example/agents/');
});

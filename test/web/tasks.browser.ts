import { exec } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { State } from '../../src/bridge/protocol.js';
import { factsOf } from '../support/client.js';
import { gate } from '../support/wait.js';
import { startWorld } from '../support/world.js';
import { audit, button, enterKey, field, PHONE, reaches, region, shows, startBrowser } from './browser.js';
import { HOSTILE, ORDER_SCHEMA } from './fixtures.js';
import { startProxy } from './proxy.js';

let world, browser, home;

const SEND = '**/message:send';
const visit = (agent, options = {}) => browser.open(`${home}#${agent.path}`, { key: world.a.key, ...options });
const settler = (agentId) =>
  world.host(
    agentId,
    { execute: (turn) => turn.complete([{ data: { settlementId: 's-1' } }]) },
    { capabilities: ['settlement'], cap: { amount: '100000000000000000000', currency: 'USD' } },
  );
const tasksOf = async ({ agentId }) =>
  (await world.http('get', '/v1/tasks').query({ owner: world.owner.party, agentId })).body.tasks;

async function say(page, text, action = 'Send task') {
  await field(page, 'Message').fill(text);
  await button(page, action).click();
}

beforeAll(async () => {
  // Here a repeated messageId alone would make a second task.
  const configure = (configs) => Object.assign(configs.gateway.gateway, { reusedMessageIds: true });
  [world, browser] = await Promise.all([startWorld({ configure }), startBrowser()]);
  home = `${world.nodes.gateway.url}/`;
});
afterAll(() => Promise.all([browser.close(), world.close()]));

test('by keyboard alone: enter a key, find an agent, send an exact amount and confirm the record', async () => {
  const agent = await settler('treasury');
  const page = await browser.open(home);
  const { keyboard } = page;
  async function tabTo(target) {
    await target.waitFor();
    for (let presses = 0; presses < 60; presses++) {
      if (await target.evaluate((element) => element.matches(':focus-visible'))) return;
      await keyboard.press('Tab');
    }
    throw new Error(`Tab never reaches ${target}`);
  }
  const press = (target) => tabTo(target).then(() => keyboard.press('Enter'));

  await press(button(page, 'Enter API key'));
  await page.getByRole('dialog').waitFor();
  await keyboard.type(`${world.a.key}\n`);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await tabTo(page.getByRole('searchbox'));
  await keyboard.type('settlement\n');
  await shows(region(page, 'Results'), 'Clear search');
  await press(page.getByRole('link', { name: 'Stock agent' }));
  await shows(page.locator('h1:focus'), 'Stock agent');
  await tabTo(field(page, 'Amount'));
  await keyboard.type('12345678901234567890.0000000001');
  await keyboard.press('Tab');
  await keyboard.type('usd\n');
  await shows(page.getByRole('alert'), 'input.currency must be a currency code in capitals');
  await expect.poll(() => page.locator('[aria-invalid=true]:focus').inputValue()).toBe('usd');
  await keyboard.press('ControlOrMeta+a');
  await keyboard.type('USD\n');

  await reaches(page, 'Completed');
  expect(agent.upstream.calls.map(({ parts }) => parts[0].data)).toEqual([
    { amount: '12345678901234567890.0000000001', currency: 'USD' },
  ]);
  await press(button(page, 'Confirm'));
  await press(button(page, 'Confirm record'));
  await reaches(page, 'Confirmed');
  await shows(region(page, 'Ledger timeline'), 'Record confirmed');
  await page.locator('h1:focus').waitFor();
  const facts = factsOf((await tasksOf(agent))[0]);
  expect(facts.attested).toBe(true);
  await press(button(page, 'Show ledger ids'));
  await shows(region(page, 'Ledger timeline'), facts.updateId);
  await audit(page, 'task');
});

test('the form builds records, lists, optionals, enums, variants and maps', async () => {
  const skills = [
    { id: 'chat', name: 'Chat', description: 'Talks.', tags: [] },
    { id: 'order', name: 'Place an order', description: 'Deals in a fund.', tags: [], inputSchema: ORDER_SCHEMA },
  ];
  const agent = await world.host('dealer', { card: { skills } });
  const page = await visit(agent);
  await page.getByRole('combobox', { name: 'Skill' }).selectOption('Place an order');
  await button(page, 'Send task').click();
  await expect.poll(() => page.locator('.problem').count()).toBe(4);

  await field(page, 'Fund').fill('Global Bond');
  await field(page, 'Side').selectOption('Sell');
  for (const amount of ['1.10', '2.20', '1,000']) {
    await button(page, 'Add to “Legs”').click();
    await expect.poll(() => page.locator('input:focus').inputValue()).toBe('');
    await page.keyboard.type(amount);
  }
  await button(page, 'Remove “Legs 2”').click();
  await shows(page.getByRole('group', { name: 'Legs 2' }), 'no separators');
  await field(page, 'Amount').last().fill('1000');
  await field(page, 'Units').last().fill('9223372036854775807');
  await field(page, 'Pricing: kind').selectOption('Limit');
  await field(page, 'Limit price').fill('99.50');
  await field(page, 'Urgent').selectOption('No');
  await field(page, 'Lots').fill('3');
  await field(page, 'Include “Labels”').check();
  await button(page, 'Add to “Labels”').click();
  await field(page, 'Labels 1: key').fill('desk');
  await field(page, 'Labels 1: value').fill('London');
  await audit(page, 'form');

  const order = {
    fund: 'Global Bond',
    side: 'Sell',
    legs: [{ amount: '1.10' }, { amount: '1000', units: '9223372036854775807' }],
    pricing: { tag: 'Limit', value: { limitPrice: '99.50' } },
    urgent: false,
    lots: 3,
    labels: { desk: 'London' },
  };
  await button(page, 'Edit as JSON').click();
  const json = field(page, 'Input, as JSON');
  expect(JSON.parse(await json.inputValue())).toEqual(order);
  await json.fill('{"lots": 9007199254740993}');
  await button(page, 'Send task').click();
  await shows(region(page, 'Try it'), 'would be rounded');
  await json.fill(JSON.stringify({ ...order, extra: 1 }));
  await button(page, 'Back to the form').click();
  await shows(region(page, 'Try it'), 'The form cannot hold this.');
  await json.fill(JSON.stringify(order));
  await button(page, 'Back to the form').click();
  await button(page, 'Send task').click();
  await reaches(page, 'Completed');
  expect(agent.upstream.calls).toMatchObject([{ metadata: { skillId: 'order' } }]);
  expect(agent.upstream.calls[0].parts[0].data).toEqual(order);
});

test('two clicks make one task', async () => {
  const agent = await settler('clicks');
  const page = await visit(agent);
  let sends = 0;
  page.on('request', (request) => request.method() === 'POST' && sends++);
  await button(page, 'Fill in the example').click();
  await button(page, 'Send task').evaluate((submit) => [submit.click(), submit.click()]);
  await reaches(page, 'Completed');
  expect([sends, (await tasksOf(agent)).length]).toEqual([1, 1]);
});

test('a lost answer, a reload and more failures still make one task', async () => {
  const agent = await settler('lossy');
  const page = await visit(agent);
  await page.route(SEND, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, 'Fill in the example').click();
  await button(page, 'Send task').click();
  await shows(region(page, 'Try it'), 'may or may not have arrived');
  await audit(page, 'unconfirmed');
  expect(await tasksOf(agent)).toHaveLength(1);

  await page.reload();
  for (const status of [502, 403]) {
    await page.route(SEND, (route) => route.fulfill({ status, body: '<html>' }), { times: 1 });
    await button(page, 'Send again').click();
    await shows(page.getByRole('alert'), `HTTP ${status}`);
  }
  await button(page, 'Send again').click();
  await reaches(page, 'Completed');
  expect([(await tasksOf(agent)).length, agent.upstream.calls.length]).toEqual([1, 1]);

  await page.goBack();
  await button(page, 'Fill in the example').click();
  await button(page, 'Send task').click();
  await reaches(page, 'Completed');
  expect(await tasksOf(agent)).toHaveLength(2);
});

test("one party's unconfirmed message is not offered to the next", async () => {
  const page = await visit(await world.host('handover'));
  await page.route(SEND, (route) => route.abort());
  await say(page, 'Private to A');
  await button(page, 'Send again').waitFor();
  await button(page, 'Forget key').click();
  await enterKey(page, world.b.key);
  await button(page, 'Send task').waitFor();
  expect(await page.content()).not.toContain('Private to A');
});

test('on a phone, under a sub-path: watch a task work, answer its question and dispute the record', async () => {
  const { open, opened } = gate();
  const agent = await world.host('asker', {
    async execute(turn) {
      if (turn.task) return turn.complete(`Booked to ${turn.text}`);
      turn.status(State.working, 'Looking it up');
      await opened;
      turn.status(State.inputRequired, 'Which account?');
    },
  });
  const proxy = await startProxy(world.nodes.gateway.localUrl, '/tools/registry');
  onTestFinished(proxy.close);
  const page = await browser.open(`${proxy.url}#${agent.path}`, { key: world.a.key, viewport: PHONE, hasTouch: true });
  await say(page, 'Book it');
  await shows(region(page, 'So far'), 'Looking it up');
  open();
  await shows(region(page, 'The agent asks'), 'Which account?');
  await say(page, 'Nostro 7', 'Send answer');
  await shows(region(page, 'Result'), 'Booked to Nostro 7');

  await button(page, 'Dispute').tap();
  await button(page, 'Dispute record').tap();
  await shows(page.getByRole('alert'), 'Give a reason.');
  await page.getByRole('textbox', { name: 'Reason' }).fill('Wrong account');
  await button(page, 'Dispute record').tap();
  await reaches(page, 'Disputed');
  const steps = await region(page, 'Ledger timeline').innerText();
  expect(steps).toMatch(
    /Accepted.*Service Request created.*Your answer.*Service Record created.*disputed.*Wrong account/s,
  );
  await expect.poll(() => page.getByRole('main').getByRole('button').allInnerTexts()).toEqual(['Show ledger ids']);
  await audit(page, 'disputed');
  expect([proxy.strays, agent.upstream.calls.length]).toEqual([[], 2]);
});

test('a request for authorization takes no secret, and goes on when told', async () => {
  const agent = await world.host('guarded', {
    streaming: false,
    execute: (turn) =>
      turn.task ? turn.complete('Let in') : turn.status(State.authRequired, 'Approve it in the portal.'),
  });
  const page = await visit(agent);
  await say(page, 'Go');
  await shows(region(page, 'The agent asks'), 'Approve it in the portal.');
  expect(await page.getByRole('textbox').count()).toBe(0);
  await button(page, 'Continue').click();
  await shows(region(page, 'Result'), 'Let in');
});

test('a task can be cancelled, and its timeline outlives a restart of the server', async () => {
  const agent = await world.host('waiter', { execute: (turn) => turn.status(State.inputRequired, 'Sure?') });
  const page = await visit(agent);
  await say(page, 'Wait');
  await reaches(page, 'Needs your answer');
  await audit(page, 'question');
  await world.restart('gateway', { whileDown: () => shows(region(page, 'Ledger timeline'), 'Reconnecting') });
  await button(page, 'Cancel').click();
  await button(page, 'Cancel task').click();
  await reaches(page, 'Cancelled');
  expect(agent.upstream.cancels).toHaveLength(1);
});

test('the list of tasks keeps up, filters, and shows no one else’s', async () => {
  const agent = await world.host('listed', {
    execute: (turn) => (turn.text === 'fail' ? turn.status(State.failed, 'No.') : turn.complete('Yes.')),
  });
  const page = await visit(agent);
  await page.getByRole('link', { name: 'Your tasks with this agent' }).click();
  await shows(page.getByRole('main'), 'No task matches.');
  await (await agent.client({ as: world.b })).send('theirs');
  const client = await agent.client();
  await client.send('fine');
  const failed = await client.send('fail');
  const rows = page.getByRole('list', { name: 'Tasks' }).getByRole('listitem');
  await expect
    .poll(() => rows.allInnerTexts())
    .toEqual([expect.stringContaining('Failed'), expect.stringContaining('Completed')]);
  await audit(page, 'tasks');
  await page.getByRole('combobox', { name: 'State' }).selectOption('Failed');
  await expect.poll(() => rows.count()).toBe(1);
  await rows.getByRole('link').click();
  await shows(region(page, 'Details'), failed.id);
});

test("an agent's answer stays text, and its files are only saved", async () => {
  const markup = '<script>alert(1)</script>é';
  const parts = [
    { text: HOSTILE },
    { data: { [HOSTILE]: HOSTILE } },
    { url: 'javascript:alert(1)' },
    { url: 'data:text/html,x' },
    { url: 'https://bank.example@files.example/' },
    { url: 'https://files.example/a.png', mediaType: 'image/png' },
    { raw: Buffer.from(markup).toString('base64'), filename: 'a.html', mediaType: 'text/html' },
  ];
  const page = await visit(await world.host('hostile', { execute: (turn) => turn.complete(parts) }));
  await say(page, HOSTILE);
  const result = region(page, 'Result');
  await shows(result, HOSTILE);
  await shows(result, 'javascript:alert(1)');
  expect(await result.locator('a').evaluateAll((all) => all.map(({ href }) => href))).toEqual([
    'https://files.example/a.png',
  ]);
  expect(await page.locator('main :is(img, script)').count()).toBe(0);
  const [download] = await Promise.all([page.waitForEvent('download'), button(result, 'Save a.html').click()]);
  expect(await readFile(await download.path(), 'utf8')).toBe(markup);
  await audit(page, 'hostile-answer');
});

test('the copied commands hold no key, and each runs once in a shell', async () => {
  const agent = await world.host('shell');
  const page = await visit(agent, { permissions: ['clipboard-read', 'clipboard-write'] });
  async function run(name, text) {
    await field(page, 'Message').fill(text);
    await button(page, `Copy: ${name}`).click();
    await shows(page.getByRole('figure').filter({ hasText: name }), 'Copied');
    const command = await page.evaluate(() => navigator.clipboard.readText());
    expect(command).not.toContain(world.a.key);
    const local = command.replace(/^canton-a2a/, 'node dist/cli/main.js');
    const env = { PATH: process.env.PATH, CANTON_A2A_KEY: world.a.key };
    await promisify(exec)(local, { env });
    return (await promisify(exec)(local, { env })).stdout;
  }
  await run('Send with curl', HOSTILE);
  await run('Send with the CLI', 'Pay $HOME `now`!');
  expect(agent.upstream.calls.map(({ parts }) => parts[0].text)).toEqual([HOSTILE, 'Pay $HOME `now`!']);
  expect(JSON.parse(await run('Fetch the signed card', '')).signatures).toHaveLength(1);
});

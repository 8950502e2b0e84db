/** `canton-a2a dev`, with an echo agent behind it, against that agent alone with the SDK's SQLite store. */
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import autocannon from 'autocannon';
import { assertEcho, awaitEchoes, callersOf, echoed, textsOf } from '../support/callers.mjs';
import { atLeast, figure, interleaved, rate } from '../support/measure.mjs';
import { newFolder, start, startDev, startEchoAgent } from '../support/processes.mjs';

export const title = 'Against an agent with no ledger';
export const columns = ['Call', 'Text', 'Binding', 'Ours a second', 'Stock', 'CPU ms each', 'Ratio', 'Target'];

const IN_FLIGHT = 32;
const WARM_UP_TASKS = 2000;
const FIXED_REPLY = fileURLToPath(new URL('../support/fixed-reply.mjs', import.meta.url));
const SIZES = { '100 B': 100, '100 kB': 100_000 };

/** Each call's `prepare` resolves to a round, which resolves to its rate and to how many calls it made. */
export const CALLS = {
  GetTask: {
    target: 2,
    async prepare(caller, textOf) {
      const texts = Array.from({ length: IN_FLIGHT }, (_, number) => textOf(number));
      const tasks = await Promise.all(texts.map((text) => echoed(caller, text)));
      return (seconds) => timed(seconds, async (_, lane) => assertEcho(await caller.get(tasks[lane].id), texts[lane]));
    },
  },
  'Send, acknowledged': {
    target: 2,
    prepare: (caller, textOf) => async (seconds) => {
      const texts = new Map();
      const round = await timed(seconds, async (n) => texts.set((await caller.send(textOf(n), true)).id, textOf(n)));
      await awaitEchoes(caller, texts);
      return round;
    },
  },
  'Send, blocking': {
    target: 1,
    prepare: (caller, textOf) => (seconds) => timed(seconds, (number) => echoed(caller, textOf(number))),
  },
};

async function timed(seconds, call) {
  let calls = 0;
  const perSecond = await rate({ width: IN_FLIGHT, seconds }, (...args) => call(...args).then(() => calls++));
  return { perSecond, calls };
}

/** Node compiles a server's code only as it is used, which takes longer than a round. */
export const warmUp = (caller, textOf = textsOf()) =>
  rate({ width: IN_FLIGHT, count: WARM_UP_TASKS }, (number) => echoed(caller, textOf(number)));

const headersOf = ({ key = 'none' }) => ({ authorization: `Bearer ${key}`, 'a2a-version': '1.0' });
const cardOf = async (side) => (await fetch(side.cardUrl, { headers: headersOf(side) })).text();

/** Any other client would be slower than the server, and so hide the difference. */
async function prepareCardGet(side) {
  const [url, headers, expectBody] = [side.cardUrl, headersOf(side), await cardOf(side)];
  assert.equal(JSON.parse(expectBody).name, 'Echo');
  return async (duration) => {
    const result = await autocannon({ url, headers, expectBody, connections: IN_FLIGHT, duration });
    assert.equal(result.non2xx + result.errors + result.mismatches, 0, url);
    return { perSecond: result.requests.total / result.duration, calls: result.requests.total };
  };
}

async function compare(sides, prepare, seconds, target) {
  const prepared = await Promise.all(sides.map(async (side) => ({ ...side, round: await prepare(side) })));
  const [ours, stock] = await interleaved(prepared, async ({ round, cpuMs }) => {
    const before = cpuMs();
    const { perSecond, calls } = await round(seconds);
    return { perSecond, cpuMs: (cpuMs() - before) / calls };
  });
  const cpu = `${figure(ours.cpuMs)} / ${figure(stock.cpuMs)}`;
  return [ours.perSecond, stock.perSecond, cpu, ...atLeast(target, ours.perSecond / stock.perSecond)];
}

export async function* rows({ isWanted }) {
  const [agent, stock] = await Promise.all([startEchoAgent(), startEchoAgent(join(newFolder(), 'stock.db'))]);
  const dev = await startDev({ agent });
  const sides = [
    { ...dev, ...dev.echo, cardUrl: `${dev.url}${dev.echo.path}/.well-known/agent-card.json` },
    { ...stock, path: '/a2a', cardUrl: `${stock.url}/.well-known/agent-card.json` },
  ].map((side) => ({ ...side, callers: callersOf(side) }));
  for (const { callers } of sides) await warmUp(callers['JSON-RPC']);

  if (isWanted('Card GET')) {
    yield ['Card GET', '', 'HTTP', ...(await compare(sides, prepareCardGet, 2, 4))];
    const limit = await start(FIXED_REPLY, await cardOf(sides[0]));
    const figures = await compare([{ ...limit, cardUrl: limit.url }, sides[1]], prepareCardGet, 2, 4);
    yield ['Card GET from bare node:http (the limit)', '', 'HTTP', ...figures.with(-1, '')];
  }
  for (const [size, bytes] of Object.entries(SIZES)) {
    for (const [name, { target, prepare }] of Object.entries(CALLS)) {
      for (const binding of Object.keys(sides[0].callers)) {
        if (!isWanted(name, size, binding)) continue;
        // The headline rows get the longer rounds.
        const seconds = bytes === 100 && binding === 'JSON-RPC' ? 2 : 0.5;
        const prepareSide = ({ callers }) => prepare(callers[binding], textsOf(bytes));
        yield [name, size, binding, ...(await compare(sides, prepareSide, seconds, target))];
      }
    }
  }
}

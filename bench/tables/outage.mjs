/** How long a backlog takes once what was down is started again. The time includes that start. */
import { awaitEchoes, callersOf, textsOf } from '../support/callers.mjs';
import { millisecondsOf, rate } from '../support/measure.mjs';
import { newFolder, prepareDeployment, serve } from '../support/processes.mjs';

export const title = 'Catching up after an outage';
export const columns = [
  'What was down',
  'Tasks',
  'Acknowledged a second',
  'Seconds until all are complete',
  'Tasks a second',
];

const BACKLOG = 3000;

export async function* rows() {
  const { configs, echo, ledger, restartLedger } = await prepareDeployment();
  const [gateway, worker] = await Promise.all([serve(configs.consumer), serve(configs.provider)]);
  const callerOf = (server) => callersOf({ ...server, ...echo })['JSON-RPC'];
  const caller = callerOf(gateway);
  const textOf = textsOf();
  const everything = [];

  async function sendBacklog() {
    const sent = [];
    const perSecond = await rate({ width: 32, count: BACKLOG }, async (number) => {
      sent.push([(await caller.send(textOf(number), true)).id, textOf(number)]);
    });
    everything.push(...sent);
    return { sent, perSecond };
  }
  const row = (name, { sent, perSecond = '' }, ms) => [
    name,
    sent.length,
    perSecond,
    ms / 1000,
    (sent.length * 1000) / ms,
  ];

  const began = performance.now();
  const usual = await sendBacklog();
  await awaitEchoes(caller, usual.sent);
  yield row('Nothing (timed from the first send)', usual, performance.now() - began);

  for (const [name, part, restart] of [
    ['The ledger', ledger, restartLedger],
    ['The worker', worker, () => serve(configs.provider)],
  ]) {
    await part.stop();
    const backlog = await sendBacklog();
    yield row(name, backlog, await millisecondsOf(() => Promise.all([restart(), awaitEchoes(caller, backlog.sent)])));
  }

  await gateway.stop();
  const replay = async () =>
    awaitEchoes(callerOf(await serve({ ...configs.consumer, dataDir: newFolder() })), everything);
  yield row('The gateway, which lost its store', { sent: everything }, await millisecondsOf(replay));
}

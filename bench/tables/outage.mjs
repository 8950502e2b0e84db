/** How long a backlog takes once what was down is started again. The time includes that start. */
import { awaitEchoes, callersOf, textsOf } from '../support/callers.mjs';
import { figure, millisecondsOf, rate } from '../support/measure.mjs';
import { newFolder, prepareDeployment, serve } from '../support/processes.mjs';

export const title = 'Catching up after an outage';
export const columns = ['What was down', 'Tasks', 'Seconds until all are complete', 'Tasks a second'];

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
    await rate({ width: 32, count: BACKLOG }, async (n) =>
      sent.push([(await caller.send(textOf(n), true)).id, textOf(n)]),
    );
    everything.push(...sent);
    return sent;
  }
  async function row(name, count, recover) {
    const seconds = (await millisecondsOf(recover)) / 1000;
    return [name, figure(count), seconds, count / seconds];
  }

  yield await row('Nothing: timed from the first send', BACKLOG, async () => awaitEchoes(caller, await sendBacklog()));
  for (const [name, part, restart] of [
    ['The ledger', ledger, restartLedger],
    ['The worker', worker, () => serve(configs.provider)],
  ]) {
    await part.stop();
    const sent = await sendBacklog();
    yield await row(name, BACKLOG, () => Promise.all([restart(), awaitEchoes(caller, sent)]));
  }
  await gateway.stop();
  yield await row('The gateway, which lost its store', everything.length, async () =>
    awaitEchoes(callerOf(await serve({ ...configs.consumer, dataDir: newFolder() })), everything),
  );
}

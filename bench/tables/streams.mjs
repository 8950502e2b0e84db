/** 5,000 tasks at work at once, each with a stream open from its caller and another to its agent. */
import { isDeepStrictEqual } from 'node:util';
import { callersOf } from '../support/callers.mjs';
import { figure, millisecondsOf, rate, verdict } from '../support/measure.mjs';
import { prepareDeployment, serve } from '../support/processes.mjs';

export const title = 'Open streams';
export const columns = ['', 'Measured', 'Target'];

const STREAMS = 5000;
const MAX_MEGABYTES = 500;

export async function* rows() {
  const { agent, configs, echo } = await prepareDeployment({ worker: { agents: { echo: { concurrency: STREAMS } } } });
  const [gateway, worker] = await Promise.all([serve(configs.consumer), serve(configs.provider)]);
  const caller = callersOf({ ...gateway, ...echo })['JSON-RPC'];
  const outcomes = [];

  /** Resolves at the agent's first word. */
  const open = (number) =>
    new Promise((resolve, reject) => {
      const words = ['hold', `stream-${number}`, 'until', 'now'];
      const heard = [];
      const ended = caller.stream(words.join(' '), ({ artifactUpdate, statusUpdate }) => {
        if (artifactUpdate) resolve(heard.push(...artifactUpdate.artifact.parts.map(({ text }) => text)));
        else if (heard.length > 0) heard.push(statusUpdate.status.state);
      });
      ended.then(() => reject(new Error(`Stream ${number} ended before the agent spoke.`)), reject);
      outcomes.push(ended.then(() => isDeepStrictEqual(heard, [...words, 'TASK_STATE_COMPLETED'])));
    });

  const opening = await millisecondsOf(() => rate({ width: 256, count: STREAMS }, open));
  const ending = await millisecondsOf(() =>
    Promise.all([fetch(`${agent.url}/release`, { method: 'POST' }), ...outcomes]),
  );
  const whole = (await Promise.all(outcomes)).filter(Boolean).length;
  yield ['Streams with every event, once and in order', whole, verdict(`all ${figure(STREAMS)}`, whole === STREAMS)];
  for (const [name, server] of Object.entries({ 'Gateway and registry': gateway, Worker: worker })) {
    const peak = server.peakMegabytes();
    yield [`${name}, peak MB`, peak, verdict(`under ${MAX_MEGABYTES}`, peak < MAX_MEGABYTES)];
  }
  yield ['Seconds until all have their first word', opening / 1000, ''];
  yield ['Seconds until all have ended, once the agent goes on', ending / 1000, ''];
}

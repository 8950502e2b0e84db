/** Memory while real tasks flow through a gateway and a worker, each in a process of its own. */
import { callersOf, echoed, textsOf } from '../support/callers.mjs';
import { atMost, figure, median, rate } from '../support/measure.mjs';
import { prepareDeployment, serve } from '../support/processes.mjs';
import { warmUp } from './calls.mjs';

export const title = 'Memory while tasks flow';
export const columns = ['', 'First tenth', 'Middle tenth', 'Last tenth', 'Last to first', 'Target'];

const IN_FLIGHT = 256;
const SAMPLE_EVERY = 100;

export async function* rows({ tasks }) {
  const { configs, echo } = await prepareDeployment();
  const servers = await Promise.all([serve(configs.consumer), serve(configs.provider)]);
  const caller = callersOf({ ...servers[0], ...echo })['JSON-RPC'];
  const textOf = textsOf();
  await warmUp(caller);
  const tenths = [];
  while (tenths.length < 10) {
    const samples = [];
    const perSecond = await rate({ width: IN_FLIGHT, count: tasks / 10 }, async (number) => {
      await echoed(caller, textOf(number));
      if (number % SAMPLE_EVERY === 0) samples.push(servers.map((server) => server.megabytes()));
    });
    tenths.push({ perSecond, megabytes: servers.map((_, index) => median(samples.map((sample) => sample[index]))) });
    console.error(`${tenths.length} of 10: ${tenths.at(-1).megabytes.map(figure).join(' and ')} MB`);
  }
  const shown = [tenths[0], tenths[4], tenths[9]];
  for (const [index, name] of ['Gateway and registry', 'Worker'].entries()) {
    const [first, middle, last] = shown.map(({ megabytes }) => megabytes[index]);
    yield [`${name}, MB`, first, middle, last, ...atMost(1.5, last / first)];
  }
  yield [`Tasks a second, of ${figure(tasks)}`, ...shown.map(({ perSecond }) => perSecond), '', ''];
}

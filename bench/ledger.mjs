/**
 * The driver against the embedded ledger, which runs in its own process with authentication and durability on.
 * Build first. Each submission places settlement orders, and is timed until the agent's stream shows its requests.
 */
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { SignJWT } from 'jose';
import { pino } from 'pino';
import { Types } from '../dist/bridge/model.js';
import { serviceQuery } from '../dist/bridge/service-events.js';
import { startEmbeddedLedger } from '../dist/dev/ledger/server.js';
import { createJsonApiLedger } from '../dist/ledger/json-api/driver.js';
import { staticToken } from '../dist/util/tokens.js';

const SECRET = 'bench';
const WARM_UP_MS = 1500;
const MEASURE_MS = 4000;

async function serve() {
  const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-bench-'));
  const node = await startEmbeddedLedger({ file: join(folder, 'ledger.db'), log: pino(), authSecret: SECRET });
  process.on('message', () => process.send(process.cpuUsage()));
  process.send(node.url);
  await once(process, 'disconnect');
  await node.close();
  rmSync(folder, { recursive: true });
}

/** A consumer with a role of its own. Resolves to a function that places orders and waits for the agent to see them. */
async function openLane(ledger, signal) {
  const [owner, agent, consumer] = await Promise.all([1, 2, 3].map(() => ledger.ensureParty(`p-${randomUUID()}`)));
  const submit = (actAs, ...commands) => ledger.submit({ commandId: randomUUID(), actAs, commands });
  const grant = { consumer, quotaId: 'q' };
  const terms = { maxRequestsPerDay: '1000000000', feeCurrency: 'USD', feePerRequest: '0' };
  const profile = { name: '', description: '', version: '', inputModes: [], outputModes: [], skills: [] };
  const offer = { profile, capabilities: ['settlement'], meta: {} };
  const payload = { owner, agent, agentId: 'a', endpoint: 'e', terms, offer, grants: [grant], auditObservers: [] };
  const after = await submit(
    owner,
    { kind: 'create', template: Types.agentRole, payload },
    { kind: 'create', template: Types.quota, payload: { owner, ...grant, used: '0' } },
  );
  const held = { party: consumer, interfaces: [], templates: [Types.quota] };
  let [role, quota] = await ledger.snapshot({ ...held, templates: [Types.agentRole, Types.quota] }, after);
  const quotas = ledger.updates(held, { after }, signal);
  const requests = ledger.updates(serviceQuery(agent), { after }, signal);

  return async (count) => {
    const orders = Array.from({ length: count }, () => ({
      ticket: { requestId: randomUUID(), traceId: 't', meta: {} },
      input: { tag: 'Settlement', value: { amount: '1250.50', currency: 'USD' } },
    }));
    const argument = { consumer, quota: quota.contractId, orders };
    const choice = { template: Types.agentRole, contractId: role.contractId, choice: 'AgentRole_RequestMany' };
    const [, charged, seen] = await Promise.all([
      submit(consumer, { kind: 'exercise', ...choice, argument }),
      quotas.next(),
      requests.next(),
    ]);
    if (seen.value[0].events.length !== count) throw new Error('The stream lacks requests.');
    quota = charged.value[0].events.at(-1).contract;
  };
}

async function measure() {
  const server = fork(new URL(import.meta.url), ['serve']);
  const [url] = await once(server, 'message');
  const token = await new SignJWT({ sub: 'participant_admin' })
    .setProtectedHeader({ alg: 'HS256' })
    .setExpirationTime('4m')
    .sign(Buffer.from(SECRET));
  const ledger = createJsonApiLedger({ url, tokens: staticToken(() => token) });

  async function cpuMicros() {
    server.send('cpu');
    const [theirs] = await once(server, 'message');
    return [theirs, process.cpuUsage()].map(({ user, system }) => user + system);
  }

  async function run(lanes, batch, ms) {
    const times = [];
    const began = performance.now();
    await Promise.all(
      lanes.map(async (place) => {
        for (let at = began; at < began + ms; at = performance.now()) {
          await place(batch);
          times.push(performance.now() - at);
        }
      }),
    );
    return { times: times.sort((a, b) => a - b), seconds: (performance.now() - began) / 1000 };
  }

  const rows = [];
  for (const [consumers, batch] of [
    [1, 1],
    [32, 1],
    [1, 200],
  ]) {
    const stopping = new AbortController();
    const lanes = [];
    while (lanes.length < consumers) lanes.push(await openLane(ledger, AbortSignal.any([stopping.signal])));
    await run(lanes, batch, WARM_UP_MS);
    const before = await cpuMicros();
    const { times, seconds } = await run(lanes, batch, MEASURE_MS);
    const [inLedger, inDriver] = (await cpuMicros()).map((micros, at) => (micros - before[at]) / times.length / batch);
    stopping.abort();
    const percentile = (share) => Number(times[Math.floor(times.length * share)].toFixed(2));
    rows.push({
      consumers,
      batch,
      'p50 ms': percentile(0.5),
      'p99 ms': percentile(0.99),
      'submissions/s': Math.round(times.length / seconds),
      'requests/s': Math.round((times.length * batch) / seconds),
      'ledger µs/request': Math.round(inLedger),
      'driver µs/request': Math.round(inDriver),
    });
  }
  console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}`);
  console.table(rows);
  await ledger.close();
  server.disconnect();
}

await (process.argv[2] === 'serve' ? serve() : measure());

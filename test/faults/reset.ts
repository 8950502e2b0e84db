/** The fault that ends a run: the ledger loses its history, as a sandbox does. */
import { randomUUID } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Types } from '../../src/bridge/model.js';
import { isReady } from './cluster.js';
import { linksOf, whileCut } from './link.js';
import { until } from './patience.js';

const RETRIES = 10;

async function growPast({ party, ledger }, offset) {
  const payload = { owner: party, consumer: party, quotaId: 'filler', used: '0' };
  const commands = [{ kind: 'create', template: Types.quota, payload }];
  const fill = () => ledger.submit({ commandId: randomUUID(), actAs: party, commands });
  while ((await until(() => ledger.end().catch(() => undefined), Number.isInteger)) <= offset) {
    await Promise.all(Array.from({ length: 50 }, fill));
  }
}

/**
 * Callers send old messages again, to replicas that ran through the reset and to ones that started after it. A ledger
 * that `regrows` is longer than the old one before any of them sees it.
 */
export async function resetLedger({ cluster, clients, history, regrows }) {
  const replicas = [...cluster.roles.gateway, ...cluster.roles.worker];
  const logged = replicas.map(({ logFile }) => statSync(logFile).size);
  const saysWhy = ({ logFile }, index) => readFileSync(logFile).includes('was reset', logged[index]);

  const end = await cluster.owner.ledger.end();
  await whileCut(linksOf(replicas, 'ledger'), async () => {
    await cluster.ledgers.reset();
    if (regrows) await growPast(cluster.owner, end);
  });
  await Promise.all([cluster.roles.gateway[0].kill(), cluster.roles.worker[0].kill()]);
  // One that never says why is a broken invariant, and no failure of the harness.
  await until(() => replicas.every((replica, index) => replica.url() && saysWhy(replica, index))).catch(() => {});
  const old = history.tasks.filter(({ final }) => final?.state === 'COMPLETED').slice(-RETRIES);
  await Promise.all(old.map(clients.sendOnce));
  await sleep(1000);

  for (const [index, replica] of replicas.entries()) {
    history.afterReset.push({ name: replica.name, isReady: await isReady(replica), saysWhy: saysWhy(replica, index) });
  }
}

/** The fault that ends a run: the ledger loses its history, as a sandbox does. */
import { readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/wait.js';
import { isReady } from './cluster.js';

const RETRIES = 10;

/** Callers send old messages again, to replicas that ran through the reset and to ones that started after it. */
export async function resetLedger({ cluster, clients, history }) {
  const replicas = [...cluster.roles.gateway, ...cluster.roles.worker];
  const logged = replicas.map(({ logFile }) => statSync(logFile).size);
  const saysWhy = ({ logFile }, index) => readFileSync(logFile).includes('was reset', logged[index]);

  await cluster.ledgers.reset();
  await Promise.all([cluster.roles.gateway[0].kill(), cluster.roles.worker[0].kill()]);
  // One that never says why is a broken invariant, and no failure of the harness.
  await eventually(() => replicas.every((replica, index) => replica.url() && saysWhy(replica, index))).catch(() => {});
  const old = history.tasks.filter(({ final }) => final?.state === 'COMPLETED').slice(-RETRIES);
  await Promise.all(old.map(clients.sendOnce));
  await sleep(1000);

  for (const [index, replica] of replicas.entries()) {
    history.afterReset.push({ name: replica.name, isReady: await isReady(replica), saysWhy: saysWhy(replica, index) });
  }
}

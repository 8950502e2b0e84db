/** Each kind of fault. One resolves once it has struck and what it broke is mended, and fails if it could not strike. */
import { exec } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Types } from '../../src/bridge/model.js';
import { LEASE_SECONDS } from './databases.js';
import { linksOf, whileCut } from './link.js';
import { until } from './patience.js';

const SIDES = ['gateway', 'worker'];
const ANY = /^/;
const SEND = /"Send(Streaming)?Message"/;
const SUBMIT = /^POST \/v2\/commands\/submit/;
const OK = /^HTTP\/1.1 200/;
/** As a simple query. Its reply is the tag `COMMIT`. */
const COMMIT = /commit;?\0/i;

/** A step is a moment on one of a role's links. After one that `passes`, the bytes arrive and the kill follows. */
const ledgerSteps = (contract) => ({
  'before it submits': { link: 'ledger', sent: SUBMIT },
  'after the ledger commits': { link: 'ledger', sent: SUBMIT, heard: OK },
  [`as it reads a ${contract.toLowerCase()}`]: {
    link: 'ledger',
    sent: ANY,
    heard: RegExp(`CreatedEvent.*${contract}"`),
    passes: true,
  },
  'before its database commits': { link: 'database', sent: COMMIT },
  'after its database commits': { link: 'database', sent: COMMIT, heard: /COMMIT\0/ },
});
const STEPS = {
  gateway: {
    'as a task arrives': { link: 'callers', sent: SEND, passes: true },
    'as it acknowledges a task': { link: 'callers', sent: SEND, heard: /TASK_STATE_SUBMITTED/ },
    ...ledgerSteps('Record'),
  },
  worker: {
    'before its call reaches the agent': { link: 'agents', sent: SEND },
    'before the agent names its task': { link: 'agents', sent: SEND, heard: /TASK_STATE/ },
    'while the agent works': { link: 'agents', sent: SEND, heard: /"append":true/ },
    'after the agent answers': { link: 'agents', sent: SEND, heard: /TASK_STATE_COMPLETED/, passes: true },
    ...ledgerSteps('Request'),
  },
  registry: { 'as it serves a card': { link: 'callers', sent: /agent-card/, heard: ANY } },
};

/** `commands` has the shell commands that `restart` and `prune` a real participant. */
export function faultsOf({ cluster, witness, history, begin, hasReplicas, commands }) {
  const { roles, all, ledgers, databases } = cluster;
  const shell = (command) => promisify(exec)(command);
  const outageMs = (random) => 300 + random.below(1200);
  const faults = {};

  /** Runs `act(replica, drop)` on the first of the role's replicas to reach the step. */
  function at(role, { link: name, sent, heard }, act) {
    return new Promise((resolve) => {
      const set = roles[role].flatMap((replica) =>
        linksOf([replica], name).map((link) => {
          async function spring(drop) {
            for (const { link, trap } of set) link.traps.delete(trap);
            const acting = act(replica, drop);
            resolve(acting);
            await acting;
          }
          const trap = { sent, heard, spring };
          link.traps.add(trap);
          return { link, trap };
        }),
      );
    });
  }

  for (const [role, steps] of Object.entries(STEPS)) {
    for (const [when, step] of Object.entries(steps)) {
      if (step.link === 'database' && !hasReplicas) continue;
      faults[`kill -9 of a ${role} ${when}`] = async (random) => {
        const replica = await at(role, step, async (replica, drop) => {
          if (!step.passes) await Promise.all([replica.kill(), drop()]);
          return replica;
        });
        if (step.passes) await sleep(random.below(8)).then(() => replica.kill());
        await until(replica.url);
      };
    }
  }

  const loseReply = (role, step) => () => at(role, STEPS[role][step], (_replica, drop) => drop());
  faults['an acknowledgement is lost'] = loseReply('gateway', 'as it acknowledges a task');
  faults["an agent's reply is lost"] = loseReply('worker', 'before the agent names its task');
  faults["an agent's stream breaks"] = loseReply('worker', 'while the agent works');

  /** A side's faults that touch its files or tables take turns. */
  const turns = {};
  const inTurn = (side, work) => (random) => {
    turns[side] = Promise.resolve(turns[side]).then(() => work(random));
    return turns[side];
  };

  for (const side of SIDES) {
    const replicas = roles[side];
    const ownFaults = {
      "the ledger's reply to a SIDE is lost after the commit": loseReply(side, 'after the ledger commits'),
      "a killed SIDE's submission arrives late": (random) =>
        at(side, STEPS[side]['before it submits'], (replica) => replica.kill().then(() => sleep(outageMs(random)))),
      'SIGTERM to a SIDE': (random) => random.pick(replicas).kill('SIGTERM'),
      "a SIDE's database is out": inTurn(side, (random) => databases.outage(side, replicas, outageMs(random))),
      "a SIDE's database is lost": inTurn(side, () =>
        // No call may belong to two eras.
        whileCut(side === 'gateway' ? linksOf(replicas, 'callers') : [], async () => {
          await databases.lose(side, replicas);
          if (side === 'gateway') history.era++;
        }),
      ),
      "a SIDE's disk is full":
        (hasReplicas || process.platform === 'linux') &&
        inTurn(side, (random) => databases.fill(side, replicas, outageMs(random))),
      'history is pruned before a SIDE has read it':
        (ledgers.prune || commands.prune) &&
        inTurn('ledger', (random) => whileCut(linksOf(replicas, 'ledger'), () => pruneAhead(side, random))),
      "the database's reply to a SIDE is lost after the commit":
        hasReplicas && loseReply(side, 'after its database commits'),
      'a SIDE is frozen past its lease': hasReplicas && ((random) => freeze(side, random)),
    };
    for (const [name, fault] of Object.entries(ownFaults)) if (fault) faults[name.replace('SIDE', side)] = fault;
  }

  /** The side is cut off, and the ledger is pruned past the last offset that it can have read. */
  async function pruneAhead(side, random) {
    const { ledger } = side === 'worker' ? cluster.owner : cluster.consumers[0];
    const read = await ledger.end();
    await sleep(outageMs(random));
    await revise('fickle');
    while ((await ledger.prunedUpTo()) <= read) {
      const offset = await witness.sync();
      await (ledgers.prune ? ledgers.prune(offset) : shell(commands.prune).then(() => sleep(5000)));
      history.prunedUpTo = await cluster.consumers[0].ledger.prunedUpTo();
    }
  }

  async function freeze(side, random) {
    const step = random.pick(['before it submits', 'before its database commits', 'after its database commits']);
    const child = await at(side, STEPS[side][step], (replica) => {
      replica.process().kill('SIGSTOP');
      return replica.process();
    });
    await sleep(LEASE_SECONDS * 1500 + outageMs(random));
    child.kill('SIGCONT');
  }

  let revisions = 0;
  const revise = (agentId) =>
    cluster.asOwner((owner) => owner.revise(agentId, { latencyTargetMs: String(60_000 + ++revisions) }));

  /** The consumer withdraws every request that the worker is about to complete, straight on the ledger. */
  async function cancelFirst() {
    let isWon = false;
    while (!isWon) {
      await at('worker', { link: 'ledger', sent: /Request_Complete|Delivery_Complete/ }, async () => {
        const open = [...witness.open].filter(([, { name }]) => history.runs.some((run) => run.name === name));
        const tries = open.slice(0, 4).map(([contractId, { consumer }]) => {
          const argument = { party: consumer.party, reason: 'No longer wanted.' };
          const command = {
            kind: 'exercise',
            template: Types.request,
            contractId,
            choice: 'AgentRequest_Cancel',
            argument,
          };
          return consumer.ledger.submit({ commandId: randomUUID(), actAs: consumer.party, commands: [command] });
        });
        isWon = (await Promise.allSettled(tries)).some(({ status }) => status === 'fulfilled');
      });
    }
  }

  const several = (count, kind) => Promise.all(Array.from({ length: count }, () => begin(kind)));
  const payment = (amount) => ({ work: 'pay', agentId: 'payments', manner: 'polling', amount });

  /** A payment over the cap. The submission in flight is held, so that it and its neighbours wait and go together. */
  async function poisonBatch() {
    const poison = history.limits.amountPerRequest + 1;
    let wasInBatch = false;
    at('gateway', { link: 'ledger', sent: RegExp(`"amount":"1\\.0".*"amount":"${poison}\\.0"`) }, () => {
      wasInBatch = true;
    });
    while (!wasInBatch) {
      const tasks = [];
      const sendAll = async () => {
        for (const amount of [1, poison, 1]) tasks.push(...(await several(2, payment(amount))));
      };
      let sending;
      begin(payment(1));
      await at('gateway', { link: 'ledger', sent: /"tag":"Settlement"/ }, () => {
        sending = sendAll();
        return Promise.race([sending, sleep(3000)]);
      });
      await sending;
      await Promise.all(tasks.map(({ done }) => done));
    }
  }

  Object.assign(faults, {
    'the ledger is out of reach': (random) => whileCut(linksOf(all, 'ledger'), () => sleep(outageMs(random))),
    'the agents are out of reach': (random) =>
      whileCut(linksOf(roles.worker, 'agents'), () => sleep(3 * outageMs(random))),
    'tokens expire while the login server is down'(random) {
      const links = linksOf([...roles.gateway, ...roles.worker], 'login');
      const refusals = () => links.reduce((sum, link) => sum + link.refused(), 0);
      const before = refusals();
      return whileCut(links, () => until(() => refusals() > before).then(() => sleep(outageMs(random))));
    },
    "the standard's Cancel races Complete": inTurn('ledger', cancelFirst),
    'a role is changed under a submission': inTurn('ledger', () =>
      at('gateway', { link: 'ledger', sent: /AgentRole_RequestMany/ }, () =>
        Promise.all(['general', 'narrow'].map(revise)),
      ),
    ),
    'a role is archived with tasks in flight': inTurn('ledger', async (random) => {
      const kind = { work: 'slow', agentId: 'fickle', manner: 'polling', ms: 600 };
      await several(4, kind);
      await Promise.all([cluster.asOwner((owner) => owner.retire('fickle')), several(4, kind)]);
      await sleep(outageMs(random));
      await cluster.offer('fickle');
    }),
    'one item of a batch is poisoned': inTurn('gateway', poisonBatch),
    'callers write and read slowly': () => several(4, { work: 'stream', manner: 'streaming', isSlow: true }),
    'callers vanish': (random) =>
      several(4, { work: 'slow', manner: random.pick(['blocking', 'streaming']), vanishes: true, ms: 250 }),
  });

  if (ledgers.restart || commands.restart) {
    faults['the participant restarts'] = inTurn('ledger', (random) =>
      ledgers.restart ? ledgers.restart(() => sleep(outageMs(random))) : shell(commands.restart),
    );
  }
  return faults;
}

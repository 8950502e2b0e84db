/** Reads each consumer's requests and records from the ledger itself, on no link that the faults touch. */
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from './patience.js';
import { nameOf } from './plan.js';

const TEMPLATES = ['Exchange', 'Settlement'].flatMap((module) =>
  ['Request', 'Record'].map((kind) => `canton-a2a-capabilities:CantonA2A.${module}:${module}${kind}`),
);
const FAILURES = { Failed: 'FAILED', Duplicate: 'FAILED', Declined: 'REJECTED', Canceled: 'CANCELED' };

export async function startWitness(consumers, history) {
  const stopping = new AbortController();
  /** The active requests, by contract id. */
  const open = new Map();

  function note(consumer, { offset, events }) {
    const created = events.flatMap((event) => event.contract ?? []);
    const names = created.map(({ payload }) => nameOf(consumer.id, payload.header.ticket.messageId));
    for (const { contractId } of events.filter(({ kind }) => kind === 'archived')) {
      const { name } = open.get(contractId);
      open.delete(contractId);
      if (!names.includes(name)) history.withdrawals.push({ name, offset });
    }
    for (const [index, { contractId, payload, createdAt }] of created.entries()) {
      const { header, verdict, inProgress, amount } = payload;
      const name = names[index];
      if (verdict) {
        const { kind, mayHaveRun = false, reason } = verdict.failure ?? {};
        history.records.push({ name, id: contractId, state: FAILURES[kind] ?? 'COMPLETED', mayHaveRun, reason });
        continue;
      }
      open.set(contractId, { name, consumer });
      if (inProgress) continue;
      history.requests.push({
        name,
        seenBy: consumer.id,
        consumer: consumers.find(({ party }) => party === header.consumer)?.id,
        agentId: header.agentId,
        day: createdAt.slice(0, 10),
        era: Number(header.ticket.traceId.replace('era-', '')),
        amount: Number(amount ?? 0),
      });
    }
  }

  async function follow(consumer) {
    const { party, ledger } = consumer;
    const query = { party, interfaces: [], templates: TEMPLATES };
    let after = await ledger.end();
    let live = new AbortController();

    async function read(end, signal?) {
      for await (const updates of ledger.updates(query, { after, until: end }, signal)) {
        for (const update of updates.filter(({ offset }) => offset > after)) {
          note(consumer, update);
          after = update.offset;
        }
      }
    }

    async function keepReading() {
      while (!stopping.signal.aborted) {
        live = new AbortController();
        try {
          const end = await ledger.end();
          if (end > after) await read(end);
          after = Math.max(after, end);
          if (!stopping.signal.aborted) await read(undefined, live.signal);
        } catch (error) {
          if (!error.kind || error.kind === 'pruned') throw error;
          if (!live.signal.aborted) await sleep(200);
        }
      }
    }
    const reading = keepReading();
    return {
      reached(offset) {
        if (after < offset) live.abort();
        return after >= offset;
      },
      stop: () => Promise.all([live.abort(), reading]),
    };
  }

  const feeds = await Promise.all(consumers.map(follow));
  const end = () => until(() => consumers[0].ledger.end().catch(() => 0));

  return {
    open,
    /** Resolves to the ledger's end, once the history holds everything up to it. */
    async sync() {
      const offset = await end();
      for (const feed of feeds) await until(() => feed.reached(offset));
      return offset;
    },
    async stop() {
      stopping.abort();
      await Promise.all(feeds.map((feed) => feed.stop()));
    },
  };
}

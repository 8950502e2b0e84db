/** The audit log, and each caller's count of calls. */
import { asKey } from '../store/schema.js';
import type { Store } from '../store/store.js';
import type { JsonObject } from '../util/json.js';

export interface AuditEntry {
  at: string;
  kind: 'admin' | 'refusal';
  /** `admin`, a key's id, a token's, or `unknown`. */
  actor: string;
  action: string;
  network?: string;
  address?: string;
  /** The HTTP status of an admin action. It is absent while the action runs, and if the process died first. */
  status?: number;
  reason?: string;
  /** How many such refusals came within a few seconds of `at`. */
  count?: number;
  details?: JsonObject;
}

export type Journal = ReturnType<typeof createJournal>;

/** For each actor between two flushes. The rest are only counted, so that a flood can neither fill the disk nor hide others. */
const MAX_DISTINCT_REFUSALS = 20;

export function createJournal(store: Store, now: () => number) {
  let calls = new Map<string, { id: string; subject: string; calls: number; last: number }>();
  let refusals = new Map<string, Map<string, AuditEntry & { count: number }>>();
  const timeNow = () => new Date(now()).toISOString();

  /** Calls and refusals wait in memory for this, as a write for each would cost more than the call. */
  async function flush(): Promise<void> {
    if (calls.size + refusals.size === 0) return;
    const [counted, refused] = [calls, refusals];
    [calls, refusals] = [new Map(), new Map()];
    await store.write(async ({ db }) => {
      for (const { last, ...row } of counted.values()) {
        const last_call = new Date(last).toISOString();
        await db
          .insertInto('calls')
          .values({ ...row, last_call })
          .onConflict((conflict) =>
            conflict
              .columns(['id', 'subject'])
              .doUpdateSet((old) => ({ calls: old('calls.calls', '+', row.calls), last_call })),
          )
          .execute();
      }
      for (const entry of [...refused.values()].flatMap((each) => [...each.values()])) {
        await db
          .insertInto('audit')
          .values({ data: JSON.stringify(entry) })
          .execute();
      }
    });
  }

  return {
    flush,
    countCall({ id, subject }: { id: string; subject: string }, at: number): void {
      const count = calls.get(id);
      if (!count) calls.set(id, { id: asKey(id), subject: asKey(subject), calls: 1, last: at });
      else Object.assign(count, { calls: count.calls + 1, last: at });
    },
    refusal(given: Omit<AuditEntry, 'at' | 'kind'>): void {
      const own = refusals.get(given.actor) ?? new Map();
      const isFull = own.size >= MAX_DISTINCT_REFUSALS && !own.has(JSON.stringify(given));
      const what = isFull ? { actor: given.actor, action: 'various' } : given;
      const entry = own.get(JSON.stringify(what)) ?? { at: timeNow(), kind: 'refusal', ...what, count: 0 };
      entry.count++;
      refusals.set(given.actor, own.set(JSON.stringify(what), entry));
    },
    /** The entry is on disk before the action begins. The result adds how it ended. */
    async begin(given: Omit<AuditEntry, 'at' | 'kind' | 'actor'>) {
      const entry: AuditEntry = { at: timeNow(), kind: 'admin', actor: 'admin', ...given };
      const { seq } = await store.write(({ db }) =>
        db
          .insertInto('audit')
          .values({ data: JSON.stringify(entry) })
          .returning('seq')
          .executeTakeFirstOrThrow(),
      );
      return (end: Pick<AuditEntry, 'status' | 'details'>) =>
        store.write(({ db }) =>
          db
            .updateTable('audit')
            .set({ data: JSON.stringify({ ...entry, ...end }) })
            .where('seq', '=', seq)
            .execute(),
        );
    },
    /** Newest first. */
    async entries(before: number, limit: number): Promise<(AuditEntry & { seq: number })[]> {
      await flush();
      const rows = await store.db
        .selectFrom('audit')
        .selectAll()
        .where('seq', '<', before)
        .orderBy('seq', 'desc')
        .limit(limit)
        .execute();
      return rows.map(({ seq, data }) => ({ seq, ...JSON.parse(data) }));
    },
    async calls() {
      await flush();
      return store.db.selectFrom('calls').selectAll().execute();
    },
  };
}

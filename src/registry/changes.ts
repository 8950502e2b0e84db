/**
 * The change feed: for each audience, the last change to each agent, in order. Each audience has its own numbers,
 * because a shared count or a ledger offset would tell how much happens out of a caller's sight.
 */
import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import type { Caller } from '../access/access.js';
import { type AgentKey, keyOf } from '../bridge/directory.js';
import { sha256 } from '../bridge/ids.js';
import { keptValue } from '../store/epochs.js';
import { asKey } from '../store/schema.js';
import type { Store } from '../store/store.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { audienceOf, type Catalog, type Change, EVERYONE } from './catalog.js';
import type { Site } from './site.js';
import { decodeToken, encodeToken } from './token.js';

export interface Changes {
  /** The agents that changed for this caller. Their present state is in the catalog. */
  after(
    caller: Caller | undefined,
    cursor: string | undefined,
    limit: number,
  ): Promise<{ agents: AgentKey[]; cursor: string; more: boolean }>;
  flush(): Promise<void>;
}

interface ChangesOptions {
  catalog: Catalog;
  store: Store;
  site: Site;
  log: Logger;
}

const REMOVED = '';

export async function startChanges({ catalog, store, site, log }: ChangesOptions): Promise<Changes> {
  const epoch = await store.write(({ db }) => keptValue(db, 'changes', randomUUID));

  const placeOf = ({ audience, agent }: Change) => JSON.stringify([asKey(audience), keyOf(agent)]);
  /** Addresses and manifests shape an agent too, and may have changed while the process was down. */
  const versionOf = ({ after }: Change) =>
    after ? sha256(JSON.stringify([after.entry.contractId, site, after.facets.skill])).slice(0, 16) : REMOVED;

  /** Changes stay here until they are on disk, so that one whose write fails goes with the next. */
  const unsaved = new Map<string, Change>();
  let saving: Promise<void> | undefined;

  const save = () =>
    store.write(async ({ db, afterCommit }) => {
      saving = undefined;
      const batch = [...unsaved];
      const heads = new Map<string, number>();
      for (const [, change] of batch) {
        const [audience, agent] = [asKey(change.audience), change.agent];
        const newest = db.selectFrom('changes').select('seq').where('audience', '=', audience).orderBy('seq', 'desc');
        const head = heads.get(audience) ?? (await newest.limit(1).executeTakeFirst())?.seq ?? 0;
        const next = { seq: head + 1, version: versionOf(change) };
        heads.set(audience, next.seq);
        await db
          .insertInto('changes')
          .values({ audience, owner: agent.owner, agent_id: agent.agentId, ...next })
          .onConflict((conflict) => conflict.columns(['audience', 'owner', 'agent_id']).doUpdateSet(next))
          .execute();
      }
      afterCommit(() => {
        for (const [place, change] of batch) if (unsaved.get(place) === change) unsaved.delete(place);
      });
    });

  async function flush(): Promise<void> {
    if (unsaved.size === 0) return;
    saving ??= save().catch((error) => {
      saving = undefined;
      throw error;
    });
    await saving;
  }

  // The directory commits before the feed does, so whatever a crash came between is found here.
  const rows = await store.db.selectFrom('changes').selectAll().where('version', '!=', REMOVED).execute();
  const stored = new Map<string, string>();
  for (const { audience, owner, agent_id: agentId, version } of rows) {
    const removal = { audience, agent: { owner, agentId } };
    stored.set(placeOf(removal), version);
    unsaved.set(placeOf(removal), removal);
  }
  for (const change of catalog.everything()) {
    const place = placeOf(change);
    if (stored.get(place) === versionOf(change)) unsaved.delete(place);
    else unsaved.set(place, change);
  }
  catalog.onChange((change) => {
    unsaved.set(placeOf(change), change);
    if (!saving) flush().catch((error) => log.warn({ reason: messageOf(error) }, 'the change feed was not saved'));
  });
  await flush();

  function positionsOf(cursor: string, feed: string): number[] {
    const [given, ...positions] = decodeToken(cursor);
    if (positions.length !== 2 || !positions.every(Number.isSafeInteger)) {
      throw new CantonA2AError('invalid', 'cursor is not from this feed. Send the one from the last reply.');
    }
    if (given !== feed) {
      const problem = "This cursor is another party's, or the registry's store was replaced.";
      throw new CantonA2AError('conflict', `${problem} Empty the mirror, and start again without a cursor.`);
    }
    return positions as number[];
  }

  return {
    flush,
    async after(caller, cursor, limit) {
      const feed = sha256(epoch + audienceOf(caller)).slice(0, 16);
      const positions = cursor ? positionsOf(cursor, feed) : [0, 0];
      await flush();
      const agents = new Map<string, AgentKey>();
      let [room, more] = [limit, false];
      for (const [index, audience] of (caller ? [EVERYONE, audienceOf(caller)] : [EVERYONE]).entries()) {
        const found = await store.db
          .selectFrom('changes')
          .select(['owner', 'agent_id as agentId', 'seq'])
          .where('audience', '=', asKey(audience))
          .where('seq', '>', positions[index] as number)
          .orderBy('seq')
          .limit(room + 1)
          .execute();
        more ||= found.length > room;
        for (const { seq, ...agent } of found.slice(0, room)) {
          agents.set(keyOf(agent), agent);
          positions[index] = seq;
          room--;
        }
      }
      return { agents: [...agents.values()], cursor: encodeToken([feed, ...positions]), more };
    },
  };
}

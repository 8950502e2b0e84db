import type { JsonObject } from '../../util/json.js';
import type { Database } from './database.js';

export interface Right {
  kind: string;
  /** Empty for a right that names no party. */
  party: string;
}

export type User = JsonObject & { id: string };
export type Directory = ReturnType<typeof createDirectory>;

/** The participant's parties, its users and their rights. */
export function createDirectory({ sql }: Database) {
  const column = (query: string) => sql.prepare<unknown[], string>(query).pluck();
  const namespace = column('SELECT namespace FROM participant').get();
  const annotations = column('SELECT annotations FROM parties WHERE party = ?');
  const parties = column('SELECT party FROM parties WHERE party > ? ORDER BY party LIMIT ?');
  const user = column('SELECT user FROM users WHERE id = ?');
  const rights = sql.prepare<[string], Right>('SELECT kind, party FROM rights WHERE user_id = ?');
  const right = column('SELECT kind FROM rights WHERE user_id = ? AND kind = ? AND party = ?');
  const addParty = sql.prepare('INSERT OR IGNORE INTO parties VALUES (?, ?)');
  const addUser = sql.prepare('INSERT OR IGNORE INTO users VALUES (?, ?)');
  const addRight = sql.prepare('INSERT OR IGNORE INTO rights VALUES (?, ?, ?)');
  const removeRight = sql.prepare('DELETE FROM rights WHERE user_id = ? AND kind = ? AND party = ?');

  return {
    participantId: `embedded::${namespace}`,
    synchronizerId: `embedded-synchronizer::${namespace}`,
    partyOf: (hint: string) => `${hint}::${namespace}`,
    hasParty: (party: string) => annotations.get(party) !== undefined,
    annotationsOf: (party: string): JsonObject => JSON.parse(annotations.get(party) ?? '{}'),
    parties: (after: string, count: number) => parties.all(after, count),
    findUser: (id: string): User | undefined => JSON.parse(user.get(id) ?? 'null') ?? undefined,
    rightsOf: (userId: string) => rights.all(userId),
    hasRight: (userId: string, kind: string, party = '') => right.get(userId, kind, party) !== undefined,
    // Each of these tells whether it changed anything.
    addParty: (party: string, notes: JsonObject) => addParty.run(party, JSON.stringify(notes)).changes > 0,
    addUser: (added: User) => addUser.run(added.id, JSON.stringify(added)).changes > 0,
    addRight: (userId: string, { kind, party }: Right) => addRight.run(userId, kind, party).changes > 0,
    removeRight: (userId: string, { kind, party }: Right) => removeRight.run(userId, kind, party).changes > 0,
  };
}

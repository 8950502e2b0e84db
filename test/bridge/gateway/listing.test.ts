import Database from 'better-sqlite3';
import { CompiledQuery } from 'kysely';
import { expect, it, vi } from 'vitest';
import { listTasks } from '../../../src/bridge/gateway/listing.js';
import { State } from '../../../src/bridge/protocol.js';
import { openStore } from '../../../src/store/sqlite.js';

const caller = { consumer: 'bank', agent: { owner: 'provider', agentId: 'echo' } };

it.each([
  [{}, 'tasks_by_consumer_agent_id'],
  [{ agent: undefined }, 'tasks_by_consumer_updated_at'],
  [{ state: State.completed }, 'tasks_by_consumer_agent_id'],
  [{ state: State.failed }, 'tasks_by_state'],
  [{ contextId: 'c' }, 'tasks_by_context_id'],
  [{ contextId: 'c', state: State.failed }, 'tasks_by_context_id'],
  [{ mayHaveRun: true }, 'tasks_by_updated_at'],
])('reads only the tasks that %o can match', async (filter, index) => {
  const store = await openStore(':memory:');
  const prepare = vi.spyOn(Database.prototype, 'prepare');
  await listTasks(store.db, { ...caller, ...filter });
  const queries = prepare.mock.calls.map(([text]) => text).filter((text) => text.includes('from "tasks"'));
  prepare.mockRestore();

  expect(queries).not.toHaveLength(0);
  for (const text of queries) {
    const values = text.match(/\?/g).map(() => 1);
    const plan = await store.db.executeQuery(CompiledQuery.raw(`explain query plan ${text}`, values));
    expect(plan.rows[0].detail).toContain(index);
  }
  await store.close();
});

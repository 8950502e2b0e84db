import { sql } from 'kysely';
import { CantonA2AError } from '../util/errors.js';
import { createAccessTables } from './access-tables.js';
import { createMandateTables } from './mandate-tables.js';
import { index, table } from './schema.js';
import type { Db } from './tables.js';
import { createTraceTables } from './trace-tables.js';

async function createTables(db: Db): Promise<void> {
  const [text, integer, bigint] = ['text', 'integer', 'bigint'] as const;
  await table(db, 'cursors', ['feed'], { feed: text, position: bigint, since: bigint, 'gap?': bigint });
  await table(db, 'directory', ['viewer', 'contract_id'], { viewer: text, contract_id: text, data: text });
  await table(db, 'quotas', ['contract_id'], { contract_id: text, consumer: text, owner: text, quota_id: text });
  await index(db, 'quotas', ['consumer', 'owner', 'quota_id']).execute();

  await table(db, 'tasks', ['id'], {
    id: text,
    consumer: text,
    owner: text,
    agent_id: text,
    context_id: text,
    state: text,
    updated_at: text,
    'contract_id?': text,
    may_have_run: integer,
    'caller?': text,
    'subject?': text,
    traffic_cost: bigint,
    'fee?': text,
    data: text,
  });
  await index(db, 'tasks', ['consumer', 'agent_id', 'owner', 'updated_at', 'id', 'state']).execute();
  await index(db, 'tasks', ['consumer', 'updated_at', 'id', 'state']).execute();
  await index(db, 'tasks', ['context_id']).execute();
  await index(db, 'tasks', ['contract_id']).execute();
  await index(db, 'tasks', ['updated_at']).where(sql.ref('may_have_run'), '=', 1).execute();

  await table(db, 'escrows', ['id', 'party'], {
    party: text,
    id: text,
    'escrow_id?': text,
    'request_id?': text,
    'allocation_id?': text,
    owner: text,
    instrument: text,
    expiry: bigint,
    'due?': bigint,
  });
  for (const column of ['escrow_id', 'request_id', 'allocation_id', 'due'])
    await index(db, 'escrows', [column]).execute();

  await db.schema
    .createTable('outbox')
    .addColumn('seq', integer, (c) => c.primaryKey().autoIncrement())
    .addColumn('lane', text, (c) => c.notNull())
    .addColumn('party', text, (c) => c.notNull())
    .addColumn('subject', text, (c) => c.notNull())
    .addColumn('sent', integer, (c) => c.notNull())
    .addColumn('data', text, (c) => c.notNull())
    .execute();
  await index(db, 'outbox', ['lane', 'sent', 'seq']).execute();
  await index(db, 'outbox', ['subject']).execute();
  await table(db, 'batches', ['lane'], { lane: text, data: text });

  await table(db, 'pushes', ['task_id', 'webhook_id', 'version'], {
    task_id: text,
    webhook_id: text,
    version: integer,
    data: text,
  });

  await table(db, 'jobs', ['id'], {
    id: text,
    party: text,
    phase: text,
    'contract_id?': text,
    flagged: integer,
    data: text,
  });
  await index(db, 'jobs', ['party', 'phase']).execute();
  await index(db, 'jobs', ['contract_id']).execute();
  await index(db, 'jobs', ['id']).where(sql.ref('flagged'), '=', 1).execute();
  await table(db, 'contexts', ['id'], { id: text, upstream_id: text });
  await table(db, 'exposures', ['agent_id'], { agent_id: text, party: text, url: text, protocol: text });

  const agent = { owner: text, agent_id: text };
  await table(db, 'changes', ['audience', 'owner', 'agent_id'], {
    audience: text,
    ...agent,
    seq: bigint,
    version: text,
  });
  await index(db, 'changes', ['audience', 'seq']).execute();
  await table(db, 'epochs', ['name'], { name: text, id: text });
  await table(db, 'evidence', ['viewer', 'contract_id'], {
    viewer: text,
    contract_id: text,
    ...agent,
    agent: text,
    at: text,
    data: text,
  });
  await index(db, 'evidence', ['viewer', 'owner', 'agent_id', 'at']).execute();
  await table(db, 'usage', ['consumer', 'contract_id'], { consumer: text, contract_id: text, quota: text, data: text });
  await index(db, 'usage', ['consumer', 'quota']).execute();

  for (const create of [createAccessTables, createMandateTables, createTraceTables]) await create(db);
}

/** A store's format is the number of these that it has had. Append to the list; never edit a released one. */
const MIGRATIONS = [createTables];

/** Runs inside one write transaction, so two processes that start together migrate once. */
export async function migrate(db: Db): Promise<void> {
  await sql`create table if not exists migrations (version integer primary key)`.execute(db);
  const { rows } = await sql<{ version: number }>`select version from migrations`.execute(db);
  if (rows.length > MIGRATIONS.length) {
    throw new CantonA2AError(
      'conflict',
      `The store has format ${rows.length}, and this release knows up to ${MIGRATIONS.length}. Use a newer canton-a2a.`,
    );
  }
  for (const [done, migration] of MIGRATIONS.entries()) {
    if (done < rows.length) continue;
    await migration(db);
    await sql`insert into migrations values (${done + 1})`.execute(db);
  }
}

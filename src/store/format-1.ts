import { sql } from 'kysely';
import { createAccessTables } from './access-tables.js';
import { createMandateTables } from './mandate-tables.js';
import type { Schema } from './schema.js';
import { createTraceTables } from './trace-tables.js';

export async function createTables(schema: Schema): Promise<void> {
  const { table, index } = schema;
  const [text, integer, bigint] = ['text', 'integer', 'bigint'] as const;
  await table('cursors', ['feed'], { feed: text, position: bigint, since: bigint, 'gap?': bigint });
  await table('directory', ['viewer', 'contract_id'], { viewer: text, contract_id: text, data: text });
  await table('quotas', ['contract_id'], { contract_id: text, consumer: text, owner: text, quota_id: text });
  await index('quotas', ['consumer', 'owner', 'quota_id']).execute();

  await table('tasks', ['id'], {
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
  await index('tasks', ['consumer', 'agent_id', 'owner', 'updated_at', 'id', 'state']).execute();
  await index('tasks', ['consumer', 'updated_at', 'id', 'state']).execute();
  await index('tasks', ['context_id']).execute();
  await index('tasks', ['contract_id']).execute();
  await index('tasks', ['updated_at']).where(sql.ref('may_have_run'), '=', sql.lit(1)).execute();

  await table('escrows', ['id', 'party'], {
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
  for (const column of ['escrow_id', 'request_id', 'allocation_id', 'due']) await index('escrows', [column]).execute();

  await table('outbox', [], { seq: 'serial', lane: text, party: text, subject: text, sent: integer, data: text });
  await index('outbox', ['lane', 'sent', 'seq']).execute();
  await index('outbox', ['subject']).execute();
  await table('batches', ['lane'], { lane: text, data: text });

  await table('pushes', ['task_id', 'webhook_id', 'version'], {
    task_id: text,
    webhook_id: text,
    version: integer,
    data: text,
  });

  await table('jobs', ['id'], {
    id: text,
    party: text,
    phase: text,
    'contract_id?': text,
    flagged: integer,
    data: text,
  });
  await index('jobs', ['party', 'phase']).execute();
  await index('jobs', ['contract_id']).execute();
  await index('jobs', ['id']).where(sql.ref('flagged'), '=', sql.lit(1)).execute();
  await table('contexts', ['id'], { id: text, upstream_id: text });
  await table('exposures', ['agent_id'], { agent_id: text, party: text, url: text, protocol: text });

  const agent = { owner: text, agent_id: text };
  await table('changes', ['audience', 'owner', 'agent_id'], {
    audience: text,
    ...agent,
    seq: bigint,
    version: text,
  });
  await index('changes', ['audience', 'seq']).execute();
  await table('epochs', ['name'], { name: text, id: text });
  await table('evidence', ['viewer', 'contract_id'], {
    viewer: text,
    contract_id: text,
    ...agent,
    agent: text,
    at: text,
    data: text,
  });
  await index('evidence', ['viewer', 'owner', 'agent_id', 'at']).execute();
  await table('usage', ['consumer', 'contract_id'], { consumer: text, contract_id: text, quota: text, data: text });
  await index('usage', ['consumer', 'quota']).execute();

  for (const create of [createAccessTables, createMandateTables, createTraceTables]) await create(schema);
}

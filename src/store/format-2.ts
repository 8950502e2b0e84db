import { sql } from 'kysely';
import { createReplicaTables } from './replica-tables.js';
import { asKey, MAX_KEY_LENGTH, type Schema } from './schema.js';
import { createTallyTables } from './tally-tables.js';

const KEYS = [
  ['tasks', 'agent_id'],
  ['tasks', 'context_id'],
  ['quotas', 'quota_id'],
  ['usage', 'quota'],
  ['evidence', 'agent_id'],
  ['changes', 'audience'],
  ['steps', 'trace_id'],
] as const;

async function shortenKeys({ db }: Schema): Promise<void> {
  for (const [name, key] of KEYS) {
    const [table, column] = [sql.table(name), sql.ref(key)];
    // SQL counts a character once where JavaScript may count it twice.
    const { rows } = await sql<{ text: string }>`
      select distinct ${column} as text from ${table} where length(${column}) > ${MAX_KEY_LENGTH / 2}`.execute(db);
    for (const { text } of rows.filter(({ text }) => text !== asKey(text))) {
      await sql`update ${table} set ${column} = ${asKey(text)} where ${column} = ${text}`.execute(db);
    }
  }
}

/** For replicas, deadlines and retention. */
export async function addOperations(schema: Schema): Promise<void> {
  const { run, table, index } = schema;
  await shortenKeys(schema);
  await run('alter table cursors add column mark text');
  await run('alter table tasks add column due bigint');
  await index('tasks', ['due']).where('due', 'is not', null).execute();
  await index('tasks', ['state', 'consumer', 'updated_at', 'id'])
    .where('state', '!=', sql.lit('TASK_STATE_COMPLETED'))
    .execute();
  await table('deleted_tasks', ['id'], { id: 'text' });
  await createTallyTables(schema);
  if (schema.dialect === 'postgres') await createReplicaTables(schema);
}

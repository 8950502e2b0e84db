/** Sums over tasks, which the database keeps up itself, so that reading one takes no longer as tasks pile up. */
import type { Schema } from './schema.js';

export interface TallyTables {
  task_counts: { consumer: string; owner: string; agent_id: string; state: string; tasks: number };
  /** Deleted tasks still count here. `fee` is JSON, or empty. */
  usage_totals: { caller: string; subject: string; fee: string; tasks: number; traffic: number };
}

/** Each value is SQL in which `$` stands for a task's row. */
interface Tally {
  name: keyof TallyTables;
  keys: Record<string, string>;
  sums: Record<string, string>;
  only: string;
  changed: string;
}

const TALLIES: Tally[] = [
  {
    name: 'task_counts',
    keys: { consumer: '$.consumer', owner: '$.owner', agent_id: '$.agent_id', state: '$.state' },
    sums: { tasks: '1' },
    only: 'true',
    changed: 'old.state <> new.state or old.agent_id <> new.agent_id',
  },
  {
    name: 'usage_totals',
    keys: { caller: '$.caller', subject: '$.subject', fee: "coalesce($.fee, '')" },
    sums: { tasks: '1', traffic: '$.traffic_cost' },
    only: '$.caller is not null',
    changed: "old.traffic_cost <> new.traffic_cost or coalesce(old.fee, '') <> coalesce(new.fee, '')",
  },
];

export async function createTallyTables({ run, table, trigger }: Schema): Promise<void> {
  for (const { name, keys, sums, only, changed } of TALLIES) {
    const [keyNames, sumNames] = [Object.keys(keys), Object.keys(sums)];
    const typed = [...keyNames.map((key) => [key, 'text']), ...sumNames.map((sum) => [sum, 'bigint'])];
    await table(name, keyNames, Object.fromEntries(typed));

    const select = (row: string, sum: (value: string) => string, from = '') =>
      `insert into ${name} select ${Object.values(keys)}, ${Object.values(sums).map(sum)} ${from} where ${only}`.replaceAll(
        '$',
        row,
      );
    const add = (row: string, sign: string) =>
      `${select(row, (value) => sign + value)} on conflict (${keyNames})
       do update set ${sumNames.map((sum) => `${sum} = ${name}.${sum} + excluded.${sum}`)};`;
    await run(
      `${select('tasks', (value) => `sum(${value})`, 'from tasks')} group by ${keyNames.map((_, at) => at + 1)}`,
    );
    await trigger(`${name}_insert`, 'insert on tasks', 'true', add('new', ''));
    await trigger(`${name}_update`, 'update on tasks', changed, add('old', '-') + add('new', ''));
    if (name === 'task_counts') await trigger(`${name}_delete`, 'delete on tasks', 'true', add('old', '-'));
  }
}

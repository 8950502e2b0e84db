import type { ColumnDataType } from 'kysely';
import type { Db } from './tables.js';

/** A column whose name ends in `?` may be null. */
export function table(db: Db, name: string, key: string[], columns: Record<string, ColumnDataType>) {
  let builder = db.schema.createTable(name);
  for (const [column, type] of Object.entries(columns)) {
    builder = builder.addColumn(column.replace('?', ''), type, (c) => (column.endsWith('?') ? c : c.notNull()));
  }
  return builder.addPrimaryKeyConstraint(`${name}_key`, key as never[]).execute();
}

export const index = (db: Db, name: string, columns: string[]) =>
  db.schema
    .createIndex(`${name}_by_${columns.join('_')}`)
    .on(name)
    .columns(columns);

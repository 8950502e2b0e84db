/** For the queries that run for every task. Kysely takes longer to build one than SQLite takes to run it. */
import type { Compilable, CompiledQuery, DialectAdapter } from 'kysely';
import type { Db } from './tables.js';

/**
 * `build` is called once for each database, with stand-ins for the values, so it may only place them in its query.
 * Every call must give the same names.
 */
export function prepared<Values extends object, Row>(build: (db: Db, values: Values) => Compilable<Row>) {
  const queries = new WeakMap<DialectAdapter, CompiledQuery<Row>>();

  function compile(db: Db, values: Values): CompiledQuery<Row> {
    const standIns = Object.fromEntries(Object.keys(values).map((name) => [name, Symbol(name)]));
    const query = build(db, standIns as Values).compile();
    queries.set(db.getExecutor().adapter, query);
    return query;
  }

  /** Resolves to the first row, if there is one. */
  return async (db: Db, values: Values): Promise<Row | undefined> => {
    const query = queries.get(db.getExecutor().adapter) ?? compile(db, values);
    const parameters = query.parameters.map((each) =>
      typeof each === 'symbol' ? values[each.description as keyof Values] : each,
    );
    return (await db.executeQuery<Row>({ ...query, parameters })).rows[0];
  };
}

import type { Db } from './tables.js';

export type TraceTables = Record<never, never>;

export async function createTraceTables(_db: Db): Promise<void> {}

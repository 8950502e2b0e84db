import type { Db } from './tables.js';

export type MandateTables = Record<never, never>;

export async function createMandateTables(_db: Db): Promise<void> {}

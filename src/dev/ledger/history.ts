import { LRUCache } from 'lru-cache';
import { type Contract, type CreateNode, type Node, stakeholdersOf } from './daml/engine.js';
import type { Database } from './database.js';

export interface Transaction {
  offset: number;
  updateId: string;
  commandId: string;
  workflowId: string;
  actAs: string[];
  time: string;
  nodes: Node[];
}

export interface Creation {
  node: CreateNode;
  offset: number;
  time: string;
  workflowId: string;
}

const STILL_ACTIVE = Number.MAX_SAFE_INTEGER;
const RECENT_BYTES = 16 * 1024 * 1024;

export type History = ReturnType<typeof createHistory>;

/** The transactions, and the contracts that they made. */
export function createHistory({ sql }: Database) {
  const column = <T>(query: string) => sql.prepare<unknown[], T>(query).pluck();
  const lastOffset = column<number>('SELECT coalesce(max(offset), 0) FROM transactions');
  const pruned = column<number>('SELECT pruned_up_to FROM participant');
  const activeBody = column<string>(`SELECT body FROM contracts WHERE id = ? AND archived_at = ${STILL_ACTIVE}`);
  const contractBody = column<string>('SELECT body FROM contracts WHERE rowid = ?');
  const transactionBody = column<string>('SELECT body FROM transactions WHERE offset = ?');
  const nextOfAll = column<number>('SELECT min(offset) FROM transactions WHERE offset > ?');
  const nextOfParty = column<number>('SELECT min(offset) FROM witnesses WHERE party = ? AND offset > ?');
  const activeRows = column<number>(`
    SELECT rowid FROM contracts WHERE template = ? AND archived_at > ? AND created_at <= ?
    AND (? IS NULL OR instr(stakeholders, ?))`);
  const findCommand = sql.prepare<[string], { offset: number; time: number }>('SELECT * FROM commands WHERE key = ?');
  const addCommand = sql.prepare('REPLACE INTO commands VALUES (?, ?, ?)');
  const addTransaction = sql.prepare('INSERT INTO transactions VALUES (?, ?)');
  const addWitness = sql.prepare('INSERT INTO witnesses VALUES (?, ?)');
  const addContract = sql.prepare(`INSERT INTO contracts VALUES (?, ?, ${STILL_ACTIVE}, ?, ?, ?)`);
  const archive = sql.prepare('UPDATE contracts SET archived_at = ? WHERE id = ?');

  const prunedUpTo = () => pruned.get() ?? 0;
  const parsed = <T>(body: string | undefined): T | undefined => body && JSON.parse(body);

  // Every open stream reads each new transaction.
  const recent = new LRUCache<number, Transaction>({ maxSize: RECENT_BYTES });
  function readTransaction(offset: number): Transaction | undefined {
    const body = transactionBody.get(offset);
    const transaction = parsed<Transaction>(body);
    recent.set(offset, transaction, { size: body?.length });
    return transaction;
  }

  return {
    prunedUpTo,
    end: () => Math.max(lastOffset.get() ?? 0, prunedUpTo()),
    findActive: (id: string): Contract | undefined => parsed<Creation>(activeBody.get(id))?.node.created,
    findCommand: (key: string) => findCommand.get(key),
    transactionAt: (offset: number) => recent.get(offset) ?? readTransaction(offset),
    creationAt: (row: number) => parsed<Creation>(contractBody.get(row)),

    /** The first offset after this one that the party witnessed. Without a party, that anyone did. */
    nextOffset: (party: string | undefined, after: number): number =>
      (party === undefined ? nextOfAll.get(after) : nextOfParty.get(party, after)) ?? Number.POSITIVE_INFINITY,

    /** The rows, for `creationAt`, of the party's contracts of one template. */
    activeRows(party: string | undefined, template: string, offset: number): number[] {
      const quoted = party === undefined ? null : JSON.stringify(party);
      return activeRows.all(template, offset, offset, quoted, quoted);
    },

    /** The result keeps the transaction at hand for the streams. Call it once the write is on disk. */
    append(transaction: Transaction, commandKey: string): () => void {
      const { offset, time, workflowId, nodes } = transaction;
      const text = JSON.stringify(transaction);
      addTransaction.run(offset, text);
      addCommand.run(commandKey, offset, Date.parse(time));
      for (const party of new Set(nodes.flatMap((node) => node.witnesses))) addWitness.run(party, offset);
      for (const node of nodes.filter(({ changesFor }) => changesFor.length > 0)) {
        if ('created' in node) {
          const { created } = node;
          const body = JSON.stringify({ node, offset, time, workflowId } satisfies Creation);
          addContract.run(created.id, offset, created.template, JSON.stringify(stakeholdersOf(created)), body);
        } else archive.run(offset, node.contractId);
      }
      return () => recent.set(offset, transaction, { size: text.length });
    },

    prune(upTo: number): void {
      sql.prepare('UPDATE participant SET pruned_up_to = max(pruned_up_to, ?)').run(upTo);
      sql.prepare('DELETE FROM transactions WHERE offset <= ?').run(upTo);
      sql.prepare('DELETE FROM witnesses WHERE offset <= ?').run(upTo);
      sql.prepare('DELETE FROM contracts WHERE archived_at <= ?').run(upTo);
    },
  };
}

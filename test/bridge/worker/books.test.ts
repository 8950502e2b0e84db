import { pino } from 'pino';
import { expect, it, vi } from 'vitest';
import { createBooks } from '../../../src/bridge/worker/books.js';

it("lets no edit overtake one whose write failed, and holds up no other job's", async () => {
  const stored = [];
  const write = vi.fn((work) => work({})).mockRejectedValueOnce(new Error('The disk is full.'));
  const jobs = { get: async () => ({}), save: async () => {} };
  const books = createBooks({ jobs, write, log: pino({ level: 'silent' }), halted: new AbortController().signal });
  const edit = (id, what) => books.edit(id, () => stored.push(what));
  await Promise.all([edit('a', 'note'), edit('a', 'ending'), edit('b', 'other')]);
  expect(stored).toEqual(['other', 'note', 'ending']);
});

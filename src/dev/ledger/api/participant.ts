import type { EventEmitter } from 'node:events';
import type { Database } from '../database.js';
import type { Directory } from '../directory.js';
import type { History } from '../history.js';

/** What every part of the API works on. */
export interface Participant {
  database: Database;
  directory: Directory;
  history: History;
  /** Emits `commit` when transactions have reached the disk. */
  commits: EventEmitter;
  now(): number;
}

import type { Failure, Outcome } from '../../bridge/model.js';

/** What became of one request. It holds no input and no result. */
export interface Episode {
  consumer: string;
  /** When the request was made, and later when its record was. */
  at: string;
  /** Who ended a request that has no record. */
  cancelled?: 'byOwner' | 'byConsumer' | 'other';
  record?: {
    outcome: Outcome;
    failure?: Failure['kind'];
    latencyMs?: number;
    slaConformance: boolean;
    attested: boolean;
    coSigned: boolean;
    disputed?: boolean;
  };
}

export const isOpen = ({ record, cancelled }: Episode): boolean => !record && !cancelled;

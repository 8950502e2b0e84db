/** A party's contracts, straight from the ledger: a snapshot, and a stream that goes on from it. */
import { type Request, type Response, Router } from 'express';
import type { Logger } from 'pino';
import { LedgerError } from '../ledger/errors.js';
import type { Contract, Ledger, Query, Update } from '../ledger/ledger.js';
import { activeAt, updatesAfter } from '../ledger/watch.js';
import { queryReader } from '../registry/openapi.js';
import { CantonA2AError } from '../util/errors.js';
import { drained, keepAlive, sendEvent } from '../util/serve.js';
import { STATUSES, shownError } from '../util/statuses.js';
import { endOf, jsonPieces, type OpenRead, sendPieces } from './reader.js';

export type WatchEvent =
  /** With `snapshot`, the contracts that were active at `offset` follow, and replace any that the reader holds. */
  | { kind: 'start'; party: string; offset: number; snapshot: boolean }
  | { kind: 'active'; contract: Contract }
  /** The reader now has everything up to `offset`. */
  | { kind: 'checkpoint'; offset: number }
  | ({ kind: 'update' } & Pick<Update, 'offset' | 'updateId' | 'recordTime' | 'reassigned' | 'events'>)
  | { kind: 'end'; status: string; message: string };

interface Filter {
  template?: string[];
  interface?: string[];
}

const readSnapshotQuery = queryReader<Filter & { offset?: number }>('/v1/parties/{party}/contracts');
const readStreamQuery = queryReader<Filter & { after?: number }>('/v1/parties/{party}/contracts/events');

function queryOf(party: string, filter: Filter): Query {
  const names = (ids: string[] = []) => ids.map((id) => id.replace(/^#/, ''));
  return { party, templates: names(filter.template), interfaces: names(filter.interface) };
}

function lastEventIdOf(request: Request): number | undefined {
  const id = request.get('last-event-id');
  if (id && !/^\d{1,15}$/.test(id)) throw new CantonA2AError('invalid', 'Last-Event-ID must be a ledger offset.');
  return id ? Number(id) : undefined;
}

const prunedError = () =>
  new CantonA2AError('conflict', 'The history at that offset has been pruned. Start again from a new snapshot.');

function explained(error: unknown): unknown {
  if (!(error instanceof LedgerError)) return error;
  if (error.kind === 'pruned') return prunedError();
  if (error.kind !== 'stale' && error.kind !== 'rejected') return error;
  const advice = 'Name each template or interface as package-name:Module:Entity, from a package that it has.';
  return new CantonA2AError('invalid', `The participant refuses this filter. ${advice} (${error.message})`);
}

export function watchRoutes({ ledger, openRead, log }: { ledger: Ledger; openRead: OpenRead; log: Logger }): Router {
  /** The offset to read from. What the ledger would refuse is refused here, while the reply can still have a status. */
  async function checkedOffset(query: Query, given: number | undefined, signal: AbortSignal): Promise<number> {
    if (ledger.historyless) throw new CantonA2AError('conflict', 'Reading a party needs JSON API v2, and this is v1.');
    const [end, pruned] = await Promise.all([ledger.end(), given === undefined ? 0 : ledger.prunedUpTo()]);
    const offset = given ?? end;
    if (offset > end) throw new CantonA2AError('invalid', `Offset ${offset} is after the ledger's end, ${end}.`);
    if (offset < pruned) throw prunedError();
    try {
      // An empty range costs nothing, and the participant still checks the filter and our right to read.
      for await (const _ of ledger.updates(query, { after: end, until: end }, signal));
    } catch (error) {
      throw signal.aborted ? endOf(signal) : explained(error);
    }
    return offset;
  }

  async function* eventsOf(query: Query, offset: number, snapshot: boolean, gone: AbortSignal) {
    yield { kind: 'start', party: query.party, offset, snapshot } as const;
    for await (const contracts of snapshot ? activeAt(ledger, query, offset, gone) : []) {
      for (const contract of contracts) yield { kind: 'active', contract } as const;
    }
    yield { kind: 'checkpoint', offset } as const;
    for await (const { offset: at, updateId, recordTime, reassigned, events } of updatesAfter(
      ledger,
      query,
      offset,
      gone,
    )) {
      if (events.length === 0) yield { kind: 'checkpoint', offset: at } as const;
      else yield { kind: 'update', offset: at, updateId, recordTime, reassigned, events } as const;
    }
  }

  async function stream(response: Response, events: AsyncIterable<WatchEvent>, gone: AbortSignal): Promise<void> {
    keepAlive(response);
    try {
      for await (const event of events) {
        gone.throwIfAborted();
        // A snapshot's events have no id, so a reader that reconnects in the middle of one gets a new one.
        if (event.kind === 'checkpoint' || event.kind === 'update') response.write(`id: ${event.offset}\n`);
        sendEvent(response, event);
        await drained(response, gone);
      }
    } catch (error) {
      if (response.writableNeedDrain) return void response.destroy();
      const { code, message } = gone.aborted ? endOf(gone) : shownError(explained(error), log);
      sendEvent(response, { kind: 'end', status: STATUSES[code].name, message } satisfies WatchEvent);
    }
    response.end();
  }

  return Router()
    .get('/v1/parties/:party/contracts', async (request, response) => {
      const { party } = request.params;
      const gone = openRead(request, response, party);
      const asked = readSnapshotQuery(request);
      const query = queryOf(party, asked);
      const offset = await checkedOffset(query, asked.offset, gone);
      const pieces = jsonPieces({ party, offset }, 'contracts', activeAt(ledger, query, offset, gone));
      await sendPieces(response, 'application/json', pieces, gone);
    })
    .get('/v1/parties/:party/contracts/events', async (request, response) => {
      const gone = openRead(request, response, request.params.party);
      const asked = readStreamQuery(request);
      const query = queryOf(request.params.party, asked);
      // A browser reconnects to the same URL, so the header is the later of the two.
      const after = lastEventIdOf(request) ?? asked.after;
      const offset = await checkedOffset(query, after, gone);
      await stream(response, eventsOf(query, offset, after === undefined, gone), gone);
    });
}

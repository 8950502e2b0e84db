/** What the long replies to a party's readers share: the read-as check, the limits, and a way out. */
import type { Request, Response } from 'express';
import type { Access } from '../access/access.js';
import { CantonA2AError } from '../util/errors.js';
import { drained, untilGone } from '../util/serve.js';

/** Snapshots, streams and exports that may be open at once on one network. Each holds a few MiB at most. */
export const READ_LIMITS = { perCaller: 32, inAll: 256 };

/** Admits a reader of the party. The signal fires when it leaves, its credential ends, or the server stops. */
export type OpenRead = (request: Request, response: Response, party: string) => AbortSignal;

export function createReaders({ access, stopping }: { access: Access; stopping: AbortSignal }): OpenRead {
  const open = new Map<Response, string>();

  return ({ headers }, response, party) => {
    const caller = access.requireReader(headers, party);
    const own = [...open.values()].filter((id) => id === caller.id).length;
    if (own >= READ_LIMITS.perCaller) {
      const message = `A key may have ${READ_LIMITS.perCaller} streams and exports open at once. Close one first.`;
      throw new CantonA2AError('rate-limited', message);
    }
    if (open.size >= READ_LIMITS.inAll) {
      throw new CantonA2AError('unavailable', `All ${READ_LIMITS.inAll} of this network's streams are in use.`);
    }
    if (!response.destroyed) open.set(response, caller.id);
    response.once('close', () => open.delete(response));
    return untilGone(response, 'close', stopping, caller.ended());
  };
}

/** Why a read ended, once its signal has fired. Only a credential's end has a reason of its own. */
export const endOf = ({ reason }: AbortSignal): CantonA2AError =>
  reason instanceof CantonA2AError ? reason : new CantonA2AError('unavailable', 'The server is stopping.');

/** Writes at the reader's pace. After an error it leaves the reply unfinished, so that it never looks whole. */
export async function sendPieces(response: Response, type: string, pieces: AsyncIterable<string>, gone: AbortSignal) {
  try {
    for await (const piece of pieces) {
      gone.throwIfAborted();
      if (!response.headersSent) response.setHeader('content-type', type).setHeader('cache-control', 'no-store');
      response.write(piece);
      await drained(response, gone);
    }
  } catch (error) {
    throw gone.aborted ? endOf(gone) : error;
  }
  response.end();
}

/** The text of `{ ...head, [field]: [items] }`. Nothing comes before the first run, so an early error has its status. */
export async function* jsonPieces(head: object, field: string, runs: AsyncIterable<object[]>): AsyncGenerator<string> {
  const opening = JSON.stringify({ ...head, [field]: [] }).slice(0, -2);
  let begun = false;
  for await (const run of runs) {
    if (run.length === 0) continue;
    yield (begun ? ',' : opening) + JSON.stringify(run).slice(1, -1);
    begun = true;
  }
  yield `${begun ? '' : opening}]}`;
}

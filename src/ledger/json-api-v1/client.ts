/** `@daml/ledger` over our own connections, and the stream that it does not expose. */
import { randomUUID } from 'node:crypto';
import type { Ledger as Library } from '@daml/ledger';
import { request } from 'undici';
import { excerpt, type JsonObject } from '../../util/json.js';
import { createDispatcher, type Tls, tlsConnector } from '../../util/tls.js';
import type { TokenSource } from '../../util/tokens.js';
import { failureOf, LedgerError, toLedgerError, unknownToV1 } from '../errors.js';
import { streamFrames } from '../json-api/stream.js';
import type { Command, TypeId } from '../ledger.js';
import type { WireEvent } from './reading.js';

export interface ClientOptions {
  url: string;
  /** They must be a user's, since the service reads as whatever parties that user has. */
  tokens: TokenSource;
  tls?: Tls;
}

/** A frame has no offset while a snapshot is incomplete. */
export interface Frame {
  events: WireEvent[];
  offset?: number;
}

interface WireFrame {
  events?: WireEvent[];
  offset?: string | null;
  warnings?: unknown;
}

/** Longer than the 20 s after which the service gives up on a request by itself. */
const REPLY_TIMEOUT_MS = 60_000;
const OFFSET_DIGITS = 18;

/** Canton writes its offsets as a zero byte and a 64-bit number, in hex. An empty ledger has none. */
function readOffset(text: unknown): number {
  if (text === null) return 0;
  if (/^0{5}[\da-f]{13}$/.test(String(text))) return Number.parseInt(String(text), 16);
  throw new LedgerError('transient', `The ledger gave the offset "${excerpt(String(text))}", which is not Canton's.`);
}

/** The service carries on without a template that it does not know, or a contract that it cannot write out. */
function readFrame({ events, offset, warnings }: WireFrame): Frame {
  if (warnings) throw unknownToV1(JSON.stringify(warnings));
  if (!events?.every(({ created, archived }) => created || archived)) {
    throw new LedgerError('rejected', 'The JSON API left a contract out of its stream. Its log says why.');
  }
  return { events, offset: offset === undefined ? undefined : readOffset(offset) };
}

/** In place of what `daml codegen js` would generate: our values are in their JSON form already. */
async function companionOf(command: Command) {
  const { Unit } = await import('@daml/types');
  const same = (value: unknown) => value;
  const [decoder, templateId] = [Unit.decoder, `#${command.template}`];
  const template = { templateId, encode: same, decoder, keyDecoder: decoder };
  const choiceName = 'choice' in command ? command.choice : undefined;
  return { ...template, template: () => template, choiceName, argumentEncode: same, resultDecoder: decoder } as never;
}

/** The library insists on fields that Canton 3 has dropped, and a committed command must not fail over its reply. */
const BLANK_RESULT = {
  ...{ templateId: '', contractId: '', signatories: [], observers: [], agreementText: '', key: {}, payload: {} },
  ...{ exerciseResult: {}, events: [] },
};

export type Client = ReturnType<typeof createClient>;

export function createClient({ url, tokens, tls }: ClientOptions) {
  const base = url.replace(/\/*$/, '/');
  const timeouts = { headersTimeout: REPLY_TIMEOUT_MS, bodyTimeout: REPLY_TIMEOUT_MS };
  const dispatcher = createDispatcher(tlsConnector(tls), timeouts);

  async function call<Result>(path: string, body?: object, signal?: AbortSignal): Promise<Result> {
    const binary = body instanceof Uint8Array;
    try {
      const response = await request(base + path, {
        dispatcher,
        signal,
        method: body ? 'POST' : 'GET',
        headers: {
          'content-type': binary ? 'application/octet-stream' : 'application/json',
          authorization: `Bearer ${await tokens.get()}`,
        },
        body: binary ? body : body && JSON.stringify(body),
      });
      const isJson = response.headers['content-type']?.includes('json');
      const reply = await (isJson ? response.body.json() : response.body.text());
      if (response.statusCode !== 200 || !isJson) throw toLedgerError(reply, response.statusCode);
      return (reply as { result: Result }).result;
    } catch (error) {
      throw failureOf(error, tokens, tls);
    }
  }

  /**
   * The library's own `submit`, through which all its calls go, has one token, no TLS settings and no deadline. It
   * also prints refusals, with their payloads, to standard output, and drops a commit's offset.
   */
  async function library(submit: (path: string, body?: object) => Promise<unknown> = call): Promise<Library> {
    const { Ledger } = await import('@daml/ledger');
    const transport = { submit: (path: string, body?: object) => submit(path, body) };
    return Object.assign<Library, object>(new Ledger({ token: '', httpBaseUrl: base }), transport);
  }

  /** Resolves to the offset of the commit. */
  async function submit(command: Command, commandId: string, party: string, signal?: AbortSignal): Promise<number> {
    let offset: unknown;
    const ledger = await library(async (path, body) => {
      offset = (await call<JsonObject>(path, body, signal)).completionOffset;
      return BLANK_RESULT;
    });
    // Left out, `actAs` would be all the user's parties. It is part of the key by which Canton knows a repeat.
    const meta: object = { commandId, submissionId: randomUUID(), actAs: [party], readAs: [] };
    const companion = await companionOf(command);
    if (command.kind === 'create') await ledger.create(companion, command.payload, meta);
    else if (command.kind === 'exercise')
      await ledger.exercise(companion, command.contractId as never, command.argument, meta);
    else await ledger.createAndExercise(companion, command.payload, command.argument, meta);
    return readOffset(offset);
  }

  /** With no `after`, the active contracts come first. The library's streams take neither an offset nor two templates. */
  async function* frames(templates: TypeId[], after: number | undefined, signal?: AbortSignal) {
    const offset = after?.toString(16).padStart(OFFSET_DIGITS, '0');
    const queries = [{ templateIds: templates.map((id) => `#${id}`), offset }];
    try {
      const address = `${base.replace(/^http/, 'ws')}v1/stream/query`;
      const options = { url: address, token: await tokens.get(), tls, request: queries, signal };
      for await (const run of streamFrames<WireFrame>(options)) yield run.map(readFrame);
    } catch (error) {
      throw failureOf(error, tokens, tls);
    }
  }

  return { call, library, submit, frames, close: () => dispatcher.destroy() };
}

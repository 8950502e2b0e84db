import { decodeErrorInfo, decodeStatus } from '@a2a-js/sdk/errors/grpc';
import { Metadata, type ServiceError, status } from '@grpc/grpc-js';
import type { Message } from '../../../bridge/protocol.js';
import { type CallContext, UpstreamError } from '../../../bridge/upstream.js';
import { unlessAborted } from '../../../util/backoff.js';
import { parseExactJson } from '../../../util/json.js';
import type { Network } from '../agent.js';
import type { Interface } from '../card.js';
import type { Credentials } from '../endpoint.js';
import { assertNotStopped, badReply, brokenOff, codeOfReason, type Fault, faultError, unreachable } from '../faults.js';
import { credentialHeaders, discardToken } from '../headers.js';
import { readEvent, readTask } from '../read.js';
import type { Redact } from '../redact.js';
import { formOf, type Operation, serviceParameters, type Transport } from '../transport.js';
import { writeSendRequest } from '../write.js';
import { connectedClient } from './channel.js';
import { currentCodec, legacyCodec } from './codec.js';

interface Options extends Interface {
  network: Network;
  credentials?: Credentials;
  redact: Redact;
}

export function createGrpcTransport({ network, credentials, redact, ...target }: Options): Transport {
  const { dialect } = target;
  const form = formOf(dialect);
  const codec = form === 'current' ? currentCodec(dialect.tenant) : legacyCodec();

  /** On the wire a unary call is a stream of one reply, so this serves both kinds. */
  async function* attempt(operation: Operation, request: object, context: CallContext, message?: Message) {
    const { signal } = context;
    const { path, requestSerialize, responseDeserialize } = codec.methods[operation];
    const headers = { ...serviceParameters(dialect, context, message), ...(await credentialHeaders(credentials)) };
    const metadata = new Metadata();
    for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
    const client = await unlessAborted(connectedClient(target, network), signal).catch((error) =>
      Promise.reject(unreachable(error)),
    );
    assertNotStopped(signal);
    const call = client.makeServerStreamRequest(
      path,
      requestSerialize,
      responseDeserialize,
      request as never,
      metadata,
    );
    const cancel = () => call.cancel();
    signal.addEventListener('abort', cancel);
    try {
      yield* call.on('error', () => {}) as AsyncIterable<unknown>;
    } finally {
      signal.removeEventListener('abort', cancel);
      cancel();
    }
  }

  async function* replies(operation: Operation, subject: Message | string, context: CallContext, blocking = true) {
    const message = typeof subject === 'string' ? undefined : subject;
    const request =
      typeof subject === 'string'
        ? codec.taskRequest(subject)
        : codec.sendRequest(writeSendRequest(form, subject, blocking, context), subject);
    let isAnswered = false;
    for (let isFirst = true; ; isFirst = false) {
      try {
        for await (const reply of attempt(operation, request, context, message)) {
          isAnswered = true;
          yield reply;
        }
        return;
      } catch (error) {
        if (error instanceof UpstreamError) throw error;
        const { code } = error as ServiceError;
        if (code === status.UNAUTHENTICATED && isFirst && !isAnswered && discardToken(credentials)) continue;
        if (code === status.UNAVAILABLE || code === status.CANCELLED) throw brokenOff(error, context.signal);
        // After a reply, no status can mean that the call was turned away.
        const fault = { ...faultOf(error as ServiceError), ...(isAnswered && { status: 500 }) };
        throw faultError(fault, !message || message.taskId !== undefined, redact);
      }
    }
  }

  async function once(...call: Parameters<typeof replies>): Promise<unknown> {
    let last: unknown = {};
    for await (const reply of replies(...call)) last = reply;
    return last;
  }

  async function* events(...call: Parameters<typeof replies>) {
    for await (const reply of replies(...call)) yield readEvent(form, asJson(reply, codec.eventJson));
  }

  return {
    send: async (message, blocking, context) =>
      readEvent(form, asJson(await once('send', message, context, blocking), codec.eventJson)),
    stream: (message, context) => events('stream', message, context),
    subscribe: (taskId, context) => events('subscribe', taskId, context),
    get: async (taskId, context) => readTask(form, asJson(await once('get', taskId, context), codec.taskJson)),
    cancel: async (taskId, context) => readTask(form, asJson(await once('cancel', taskId, context), codec.taskJson)),
  };
}

/** Holds a reply to the limits of the other bindings. JSON would turn protobuf's NaN and Infinity into null. */
function asJson(reply: unknown, convert: (reply: unknown) => unknown): unknown {
  const spell = (_key: string, value: unknown) =>
    typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
  try {
    return parseExactJson(JSON.stringify(convert(reply), spell), 'quote');
  } catch (error) {
    throw badReply('it has no JSON form, or is nested too deeply.', error);
  }
}

/** RESOURCE_EXHAUSTED is missing on purpose: it is also the status of a reply that is too large. */
const HTTP_STATUSES = new Map([
  [status.INVALID_ARGUMENT, 400],
  [status.UNAUTHENTICATED, 401],
  [status.PERMISSION_DENIED, 403],
  [status.UNIMPLEMENTED, 501],
]);

function faultOf({ code, details, metadata }: ServiceError): Fault {
  // gRPC itself never says NOT_FOUND, and 0.3 servers may give no reason with it.
  const named = codeOfReason(reasonOf(metadata) ?? (code === status.NOT_FOUND && 'TASK_NOT_FOUND'));
  return { status: named ? undefined : (HTTP_STATUSES.get(code) ?? 500), code: named, message: details };
}

function reasonOf(metadata?: Metadata): string | undefined {
  const [bytes] = metadata?.get('grpc-status-details-bin') ?? [];
  try {
    const details = Buffer.isBuffer(bytes) ? decodeStatus(bytes).details : [];
    const info = details.find(({ typeUrl }) => typeUrl.endsWith('/google.rpc.ErrorInfo'));
    return info && decodeErrorInfo(info.value).reason;
  } catch {
    return undefined;
  }
}

/** The stock SDK's client, given only a card's URL and a key, behind the JSON of src/bridge/protocol.ts. */
import { randomUUID } from 'node:crypto';
import { ListTasksRequest, Message, SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { EXTENSION_URI } from '../../src/bridge/protocol.js';

export const factsOf = (taskOrMessage) => taskOrMessage.metadata[EXTENSION_URI];
export const stateOf = (task) => task.status.state.replace('TASK_STATE_', '');
export const textsOf = (holder) => holder.parts.map((part) => part.text);

/** A string stands for a text part, and an object for a data part. */
export function userMessage(content, fields = {}) {
  const parts = Array.isArray(content)
    ? content
    : [typeof content === 'string' ? { text: content } : { data: content }];
  return { messageId: randomUUID(), role: 'ROLE_USER', parts, ...fields };
}

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

export async function stockClient(
  cardUrl,
  { key = undefined, binding = 'JSONRPC', version = '1.0', headers = {} } = {},
) {
  const serviceParameters = { ...(key && { authorization: `Bearer ${key}` }), ...headers };
  const fetchImpl = (url, init) => fetch(url, { ...init, headers: { ...init?.headers, ...serviceParameters } });
  const legacyCompat = { enabled: version === '0.3' };
  const factory =
    binding === 'GRPC'
      ? new (await import('@a2a-js/sdk/client/grpc')).GrpcTransportFactory({ legacyCompat })
      : new (binding === 'JSONRPC' ? JsonRpcTransportFactory : RestTransportFactory)({ legacyCompat });
  const card = await new DefaultAgentCardResolver({ fetchImpl }).resolve(cardUrl, '');
  // Cards offer 0.3 over HTTP alone: its gRPC requests have no tenant, so a caller adds a header that names the agent.
  const isLegacyGrpc = binding === 'GRPC' && version === '0.3';
  const offered = card.supportedInterfaces.find(
    (each) => each.protocolBinding === binding && each.protocolVersion === (isLegacyGrpc ? '1.0' : version),
  );
  if (isLegacyGrpc) serviceParameters['x-a2a-agent'] = offered.tenant;
  const supportedInterfaces = [{ ...offered, protocolVersion: version, tenant: isLegacyGrpc ? '' : offered.tenant }];
  const sdk = await new ClientFactory({ transports: [factory] }).createFromAgentCard({ ...card, supportedInterfaces });
  const options = (more = {}) => ({ serviceParameters: { ...serviceParameters }, ...more });

  const requestOf = (content, { configuration = {}, requestMetadata = undefined, ...fields } = {}) =>
    SendMessageRequest.fromJSON({ message: userMessage(content, fields), configuration, metadata: requestMetadata });
  async function* plain(events) {
    for await (const event of events) yield StreamResponse.toJSON(event);
  }
  async function send(content, fields = {}) {
    const reply = await sdk.sendMessage(requestOf(content, fields), options());
    return 'messageId' in reply ? Message.toJSON(reply) : Task.toJSON(reply);
  }

  return {
    sdk,
    options,
    send,
    /** Returns once the task is accepted. */
    start: (content, fields = {}) =>
      send(content, { ...fields, configuration: { ...fields.configuration, returnImmediately: true } }),
    stream: (content, fields = {}) => plain(sdk.sendMessageStream(requestOf(content, fields), options())),
    subscribe: (id, signal?) => plain(sdk.resubscribeTask({ id, tenant: '' }, options({ signal }))),
    get: async (id, historyLength?) => Task.toJSON(await sdk.getTask({ id, historyLength, tenant: '' }, options())),
    cancel: async (id) => Task.toJSON(await sdk.cancelTask({ id, tenant: '', metadata: undefined }, options())),
    async list(query = {}) {
      const page = await sdk.listTasks(ListTasksRequest.fromJSON(query), options());
      return { ...page, tasks: page.tasks.map((task) => Task.toJSON(task)) };
    },
  };
}

import type { Logger } from 'pino';
import type { Profile } from '../../bridge/model.js';
import type { StreamResponse } from '../../bridge/protocol.js';
import type { CallContext, Upstream } from '../../bridge/upstream.js';
import { unlessAborted } from '../../util/backoff.js';
import { CantonA2AError } from '../../util/errors.js';
import { createGuard, type Guard } from '../outbound/guard.js';
import { findA2aAgent } from './a2a-agent.js';
import type { Agent, Network } from './agent.js';
import { type Endpoint, parseEndpointUrl } from './endpoint.js';
import { suggestsNewCard, unreachable } from './faults.js';
import { createLink } from './http-client.js';
import { redactEvent, redactTask } from './redact.js';

export { assertNoSecret, type Credentials, type Endpoint } from './endpoint.js';

const FIND_TIMEOUT_MS = 15_000;

export interface Description {
  /** The card's own URL, or the MCP endpoint. */
  url: string;
  protocol: 'a2a' | 'mcp';
  profile: Profile;
}

interface Options {
  endpoint: Endpoint;
  log: Logger;
  /** For an interface that the card names on another host. By default only public addresses pass. */
  guard?: Guard;
}

/** Connects on the first call, so the agent may start after the worker. */
export function createUpstream({ endpoint, log, guard }: Options): Upstream {
  const network = openNetwork(endpoint, guard);
  let current: Promise<Agent> | undefined;
  let latest: Agent | undefined;

  function forget(search: Promise<Agent>): void {
    if (current === search) current = undefined;
  }

  async function reach({ signal }: CallContext) {
    if (!current) {
      const started = findAgent(endpoint, network, AbortSignal.timeout(FIND_TIMEOUT_MS));
      started.then(
        (agent) => {
          latest = agent;
          log.debug({ protocol: agent.protocol }, 'Found the agent');
          if (!agent.withheldFrom) return;
          log.warn(
            { origin: agent.withheldFrom },
            'The card names an origin that is not configured, so calls carry no credentials',
          );
        },
        () => forget(started),
      );
      current = started;
    }
    const search = current;
    const agent = await unlessAborted(search, signal).catch((error) => Promise.reject(unreachable(error)));
    const failed = (error: unknown) => {
      if (agent.protocol === 'a2a' && suggestsNewCard(error)) forget(search);
      return error;
    };
    return { agent, failed };
  }

  async function* events(context: CallContext, call: (agent: Agent) => AsyncIterable<StreamResponse>) {
    const { agent, failed } = await reach(context);
    try {
      for await (const event of call(agent)) yield redactEvent(event, agent.redact);
    } catch (error) {
      throw failed(error);
    }
  }

  return {
    send: (message, context) => events(context, (agent) => agent.send(message, context)),
    follow: (taskId, context) => events(context, (agent) => agent.follow(taskId, context)),
    async cancel(taskId, context) {
      const { agent, failed } = await reach(context);
      const task = await agent.cancel(taskId, context).catch((error) => Promise.reject(failed(error)));
      return redactTask(task, agent.redact);
    },
    async close() {
      await latest?.release?.();
      await closeNetwork(network);
    },
  };
}

/** Finds the agent and reads its profile. Fails with a `CantonA2AError` that says why it cannot be served. */
export async function describeUpstream(endpoint: Endpoint, signal?: AbortSignal, guard?: Guard): Promise<Description> {
  const network = openNetwork(endpoint, guard);
  let agent: Agent | undefined;
  try {
    agent = await findAgent(endpoint, network, signal ?? AbortSignal.timeout(FIND_TIMEOUT_MS));
    return { url: agent.url.href, protocol: agent.protocol, profile: await agent.describe() };
  } finally {
    await agent?.release?.();
    await closeNetwork(network);
  }
}

async function findAgent(endpoint: Endpoint, network: Network, signal: AbortSignal) {
  const { url, protocol, credentials } = endpoint;
  const origins = (endpoint.origins ?? []).map((origin) => parseEndpointUrl(origin).origin);
  const search = { configured: parseEndpointUrl(url), origins, credentials, network, signal };
  const findMcp = async () => (await import('./mcp/find.js')).findMcpAgent(search);
  const isMiss = (error: unknown) => error instanceof CantonA2AError && error.code === 'not-found';
  if (protocol === 'mcp') return findMcp();
  return findA2aAgent(search).catch((noCard) => {
    if (protocol || !isMiss(noCard)) throw noCard;
    return findMcp().catch((noMcp) => {
      throw isMiss(noMcp) ? new CantonA2AError('not-found', `${noCard.message} ${noMcp.message}`) : noMcp;
    });
  });
}

const openNetwork = ({ tls = { setting: 'worker.agents.ID.tls' } }: Endpoint, guard = createGuard()): Network => ({
  guard,
  // A client certificate is a credential, and a private authority vouches only for the operator's own host.
  links: {
    own: createLink(tls),
    near: createLink({ ca: tls.ca, setting: tls.setting }),
    foreign: createLink({}, guard.connect),
  },
  channels: new Map(),
});

async function closeNetwork({ links, channels }: Network): Promise<void> {
  for (const client of channels.values()) client.close();
  await Promise.all(Object.values(links).map(({ dispatcher }) => dispatcher.destroy()));
}

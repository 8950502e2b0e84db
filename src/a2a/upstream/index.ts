import type { Logger } from 'pino';
import type { Profile } from '../../bridge/model.js';
import type { CallContext, Upstream } from '../../bridge/upstream.js';
import { createGuard, type Guard } from '../outbound/guard.js';
import { unlessAborted } from '../outbound/http.js';
import { findA2aAgent } from './a2a-agent.js';
import type { Agent, Network } from './agent.js';
import { type Endpoint, parseEndpointUrl } from './endpoint.js';
import { suggestsNewCard, unreachable } from './faults.js';
import { createDispatcher } from './http-client.js';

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
  const network = openNetwork(guard);
  let current: Promise<Agent> | undefined;

  function forget(search: Promise<Agent>): Promise<void> | undefined {
    if (current !== search) return;
    current = undefined;
    return search.then((agent) => agent.release?.()).catch(() => {});
  }

  async function reach({ signal }: CallContext) {
    if (!current) {
      const started = findAgent(endpoint, network, AbortSignal.timeout(FIND_TIMEOUT_MS));
      started.then(
        ({ protocol }) => log.debug({ protocol }, 'Found the agent'),
        () => forget(started),
      );
      current = started;
    }
    const search = current;
    const agent = await unlessAborted(search, signal).catch((error) => Promise.reject(unreachable(error)));
    const failed = (error: unknown) => {
      if (suggestsNewCard(error)) forget(search);
      return error;
    };
    return { agent, failed };
  }

  async function* events<T>(context: CallContext, call: (agent: Agent) => AsyncIterable<T>) {
    const { agent, failed } = await reach(context);
    try {
      yield* call(agent);
    } catch (error) {
      throw failed(error);
    }
  }

  return {
    send: (message, context) => events(context, (agent) => agent.send(message, context)),
    follow: (taskId, context) => events(context, (agent) => agent.follow(taskId, context)),
    async cancel(taskId, context) {
      const { agent, failed } = await reach(context);
      return agent.cancel(taskId, context).catch((error) => Promise.reject(failed(error)));
    },
    async close() {
      await closeNetwork(network);
      if (current) await forget(current);
    },
  };
}

/** Finds the agent and reads its profile. Fails with a `CantonA2AError` that says why it cannot be served. */
export async function describeUpstream(endpoint: Endpoint, signal?: AbortSignal, guard?: Guard): Promise<Description> {
  const network = openNetwork(guard);
  let agent: Agent | undefined;
  try {
    agent = await findAgent(endpoint, network, signal ?? AbortSignal.timeout(FIND_TIMEOUT_MS));
    return { url: agent.url.href, protocol: agent.protocol, profile: await agent.describe() };
  } finally {
    await agent?.release?.();
    await closeNetwork(network);
  }
}

async function findAgent(endpoint: Endpoint, network: Network, signal: AbortSignal): Promise<Agent> {
  return findA2aAgent(parseEndpointUrl(endpoint.url), endpoint.credentials, network, signal);
}

const openNetwork = (guard = createGuard()): Network => ({
  guard,
  direct: createDispatcher(),
  guarded: createDispatcher(guard.connect),
});

const closeNetwork = ({ direct, guarded }: Network) => Promise.all([direct.destroy(), guarded.destroy()]);

import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import { UpstreamError } from '../../../bridge/upstream.js';
import { unlessAborted } from '../../../util/backoff.js';
import { CantonA2AError, messageOf } from '../../../util/errors.js';
import { excerpt } from '../../../util/json.js';
import type { Agent, Search } from '../agent.js';
import { AnswerError, noAnswer } from '../faults.js';
import { profileOf } from '../profile.js';
import { createRedact } from '../redact.js';
import { createCalls } from './calls.js';
import type { McpServer } from './fetch.js';
import { openSession, type Session } from './session.js';
import { createTasks } from './tasks.js';
import { listTools, skillOf } from './tools.js';

const MODES = ['application/json', 'text/plain'];

/** Fails with 'not-found' if the server answers but does not speak MCP, and otherwise with 'unavailable'. */
export async function findMcpAgent({ configured, credentials, network, signal }: Search): Promise<Agent> {
  const redact = createRedact([configured.hostname], credentials);
  const misses: string[] = [];
  for (const url of candidates(configured)) {
    const server = { url, credentials, redact, link: network.links.own };
    let session: Session;
    try {
      session = await unlessAborted(openSession(server, signal), signal);
    } catch (error) {
      const isAnswer = error instanceof AnswerError || !(error instanceof UpstreamError || signal.aborted);
      if (!isAnswer) throw noAnswer(configured, error);
      misses.push(`${url.pathname} (${redact(missOf(error))})`);
      continue;
    }
    try {
      return agentOf(server, session.about, await listTools(session, signal));
    } catch (cause) {
      throw new CantonA2AError('unavailable', `The MCP server did not list its tools. ${messageOf(cause)}`, { cause });
    } finally {
      await session.end();
    }
  }
  const tried = misses.join(', ');
  throw new CantonA2AError(
    'not-found',
    `Found no MCP server (Streamable HTTP) at ${configured.origin}. Tried ${tried}.`,
  );
}

/** Servers redirect between `/mcp` and `/mcp/`, and no call follows a redirect. */
function candidates({ origin, pathname, search }: URL): URL[] {
  const path = pathname.replace(/\/+$/, '');
  const bases = path.endsWith('/mcp') ? [path] : [path, `${path}/mcp`];
  const paths = [pathname, ...bases.flatMap((base) => [base || '/', `${base}/`])];
  return [...new Set(paths)].map((found) => new URL(origin + found + search));
}

function missOf(error: unknown): string {
  if (!(error instanceof AnswerError)) return excerpt(messageOf(error), 100);
  const status = error.fault?.status;
  if (status === 401 || status === 403) return `status ${status}: check the agent's credentials`;
  return status ? `status ${status}` : 'not MCP';
}

function agentOf(server: McpServer, about: Session['about'], tools: Tool[]): Agent {
  return {
    ...createTasks(createCalls(server, tools)),
    redact: server.redact,
    url: server.url,
    protocol: 'mcp',
    async describe() {
      if (tools.length === 0) throw new CantonA2AError('invalid', 'The MCP server has no tool to offer as a skill.');
      const card = {
        name: about.title ?? about.name,
        description: about.description ?? about.instructions,
        version: about.version,
        defaultInputModes: MODES,
        defaultOutputModes: MODES,
        skills: tools.map(skillOf),
      };
      return profileOf(card, [server.url.hostname]);
    },
  };
}

/** Finds an agent as the worker would, and asks it for nothing that does work. */
import { randomUUID } from 'node:crypto';
import { pino } from 'pino';
import { AnswerError } from '../../a2a/upstream/faults.js';
import { assertNoSecret, createUpstream, describeUpstream, type Endpoint } from '../../a2a/upstream/index.js';
import { UpstreamError } from '../../bridge/upstream.js';
import { messageOf } from '../../util/errors.js';
import type { AgentConfig } from '../config.js';
import { reachOf } from '../secrets.js';
import { fail, ok, type Verdict, warn } from './findings.js';

/** A card is often public, and on another port than its interface. Only a call shows that calls get in. */
async function whyCallsFail(endpoint: Endpoint, signal: AbortSignal): Promise<string | undefined> {
  const upstream = createUpstream({ endpoint, log: pino({ level: 'silent' }) });
  try {
    for await (const _event of upstream.follow(randomUUID(), { consumer: 'doctor', traceId: '', signal })) break;
  } catch (error) {
    if (!(error instanceof UpstreamError)) throw error;
    if (!(error instanceof AnswerError)) return `${error.message} ${messageOf(error.cause ?? '')}`;
    if ([401, 403, 407, 502, 503, 504].includes(error.fault?.status ?? 200)) return error.message;
  } finally {
    await upstream.close();
  }
  return undefined;
}

export async function checkUpstream(agentId: string, agent: AgentConfig, signal: AbortSignal): Promise<Verdict> {
  const { url, party, protocol } = agent;
  const expose = `Run: canton-a2a expose URL --id ${agentId}`;
  if (!url) return warn('It has no address, so it is served only if a program gives it functions.', expose);
  assertNoSecret(url);
  const endpoint = { ...reachOf(agentId, agent), url, protocol };
  const found = await describeUpstream(endpoint, signal);
  const problem = found.protocol === 'a2a' && (await whyCallsFail(endpoint, signal));
  if (problem) {
    const fix = `Check the address in its card, and the credentials and origins in worker.agents.${agentId}.`;
    return fail(`Its card is at ${found.url}, but calls fail. ${problem}`, fix);
  }
  const answers = `${found.protocol.toUpperCase()} at ${found.url} answers.`;
  return party ? ok(answers) : warn(`${answers} It has no party yet, so it is not served.`, expose);
}

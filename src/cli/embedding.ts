/** Runs a configuration inside another program. */

import type { Logger } from 'pino';
import type { FunctionAgent } from '../a2a/upstream/function-agent.js';
import { createLog } from '../util/log.js';
import { checkConfig, loadConfig } from './config.js';
import { addFunctionAgents } from './function-agents.js';
import { startNode } from './node.js';

interface Options {
  config: string | object;
  agents?: Record<string, FunctionAgent>;
  log?: Logger;
}

export async function startEmbedded({ config: given, agents = {}, log: givenLog }: Options, isMounted: boolean) {
  // The check fills in defaults, which must not change the caller's object.
  const config = typeof given === 'string' ? loadConfig(given) : checkConfig(structuredClone(given), '.');
  const log = givenLog ?? createLog(config.logLevel);
  const offers = await addFunctionAgents(config, agents, log);
  const node = await startNode(config, { log, isMounted });
  try {
    // The worker must know its feeds before any request can exist, or it would hold the first ones.
    if (offers.length > 0) await node.caughtUp();
    for (const offer of offers) await offer();
    return node;
  } catch (error) {
    await node.stop();
    throw error;
  }
}

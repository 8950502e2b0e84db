import request from 'supertest';
import { onTestFinished } from 'vitest';
import { agentPath, CARD_PATH } from '../../src/bridge/agent-path.js';
import { expectDescribed } from './described.js';
import { BANK, keyFor, serveScripted } from './harness.js';

export const cardPath = (agentId, owner = BANK) => agentPath({ owner, agentId }) + CARD_PATH;
export const detailPath = (agentId, owner = BANK) => `/v1${agentPath({ owner, agentId })}`;
export const paramsOf = (card) => card.capabilities.extensions[0].params;

/** Calls as a party, or as nobody. Every reply is held to /openapi.json. */
export function clientOf({ url }) {
  async function call(method, path, party, headers, body) {
    const credentials = party ? { authorization: `Bearer ${keyFor(party)}` } : {};
    const response = await request(url)[method](path).set(credentials).set(headers).send(body);
    expectDescribed(method, path, response);
    return response;
  }
  const get = (path, party, headers = {}) => call('get', path, party, headers);
  return {
    get,
    post: (path, body, party) => call('post', path, party, {}, body),
    ids: async (query, party) => (await get(`/v1/agents?${query}`, party)).body.agents.map((agent) => agent.agentId),
  };
}

/** A registry over a scripted ledger. It closes with the test, unless the test has closed it. */
export async function registryWith(drafts, options) {
  const served = await serveScripted(drafts, options);
  onTestFinished(served.close);
  return { ...served, ...clientOf(served) };
}

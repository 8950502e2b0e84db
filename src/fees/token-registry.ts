/** The client of a CIP-56 token registry's HTTP API. Its address comes only from the operator, never from the ledger. */
import { request } from 'undici';
import { readText } from '../a2a/outbound/http.js';
import { type ChoiceContext, registryDown, type TokenRegistry } from '../bridge/fees/token.js';
import { LedgerError } from '../ledger/errors.js';
import { messageOf } from '../util/errors.js';
import { excerpt, type JsonObject, parseExactJson } from '../util/json.js';
import { type Check, schemaCheck } from '../util/schemas.js';
import type { TokenSource } from '../util/tokens.js';

interface WireContext {
  choiceContextData: JsonObject;
  disclosedContracts: JsonObject[];
}

const TIMEOUT_MS = 10_000;
const MAX_REPLY_BYTES = 4 * 1024 * 1024;

const checkContext = schemaCheck<WireContext>('fees.schema.json', 'choiceContext');
const checkFactory = schemaCheck<{ factoryId: string; choiceContext: WireContext }>('fees.schema.json', 'factory');

/** A registry may add debug fields, which the ledger does not know. */
const contextOf = ({ choiceContextData: data, disclosedContracts }: WireContext): ChoiceContext => ({
  data,
  disclosed: disclosedContracts.map(({ templateId, contractId, createdEventBlob, synchronizerId }) => ({
    templateId,
    contractId,
    createdEventBlob,
    synchronizerId,
  })),
});

export function createTokenRegistry({ url, tokens }: { url: string; tokens?: TokenSource }): TokenRegistry {
  async function post<Reply>(path: string, body: JsonObject, check: Check<Reply>, signal: AbortSignal) {
    try {
      const response = await request(`${url.replace(/\/+$/, '')}/registry/${path}`, {
        method: 'POST',
        headers: {
          'content-type': 'application/json',
          ...(tokens && { authorization: `Bearer ${await tokens.get()}` }),
        },
        body: JSON.stringify({ ...body, excludeDebugFields: true }),
        headersTimeout: TIMEOUT_MS,
        bodyTimeout: TIMEOUT_MS,
        signal,
      });
      const { statusCode } = response;
      const text = await readText(response.body, MAX_REPLY_BYTES);
      if (statusCode === 200) return check(parseExactJson(text, 'quote'), 'its reply');
      if (statusCode === 400) throw new LedgerError('rejected', `The token's registry refused: ${excerpt(text, 300)}`);
      if (statusCode === 401) tokens?.discard();
      // Even a 404 may pass: the registry reads the ledger by itself, and may not have seen the allocation yet.
      throw new Error(`HTTP ${statusCode}`);
    } catch (error) {
      throw error instanceof LedgerError ? error : registryDown(`The token's registry failed: ${messageOf(error)}`);
    }
  }

  return {
    async factory(choiceArguments, signal) {
      const reply = await post(
        'allocation-instruction/v1/allocation-factory',
        { choiceArguments },
        checkFactory,
        signal,
      );
      return { factory: reply.factoryId, context: contextOf(reply.choiceContext) };
    },
    async context(allocation, action, signal) {
      const path = `allocations/v1/${encodeURIComponent(allocation)}/choice-contexts/${action}`;
      return contextOf(await post(path, {}, checkContext, signal));
    },
  };
}

/** The ledger under a test: real Canton where CANTON_URL is set, and otherwise the embedded stand-in. */
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { pino } from 'pino';
import { startEmbeddedLedger } from '../../src/dev/ledger/server.js';
import { createJsonApiLedger } from '../../src/ledger/json-api/driver.js';
import type { Ledger } from '../../src/ledger/ledger.js';
import { oauthToken } from '../../src/util/tokens.js';
import { mintToken, startTokenServer } from './token-server.js';

export const ADMIN_USER = 'participant_admin';
export const onCanton = Boolean(process.env.CANTON_URL);

/** A real node outlives a test run, so whatever a test makes on it needs a new name. */
export const unique = (name: string) => `${name}-${randomBytes(5).toString('hex')}`;

export type TestLedger = Awaited<ReturnType<typeof startTestLedger>>;
export type TestParticipant = TestLedger['provider'];

interface Rights {
  actAs?: string[];
  readAs?: string[];
  admin?: boolean;
}

function cantonNodes() {
  const { CANTON_URL: providerUrl = '', CANTON_CONSUMER_URL: consumerUrl, CANTON_AUTH_SECRET: secret } = process.env;
  if (!consumerUrl || !secret) throw new Error('CANTON_URL needs CANTON_CONSUMER_URL and CANTON_AUTH_SECRET too.');
  return {
    providerUrl,
    consumerUrl,
    secret,
    restart: undefined,
    reset: undefined,
    prune: undefined,
    close: async () => {},
  };
}

async function embeddedNode() {
  const folder = await mkdtemp(join(tmpdir(), 'canton-a2a-ledger-'));
  const secret = unique('secret');
  const options = { file: join(folder, 'ledger.db'), log: pino({ level: 'error' }), authSecret: secret };
  let node = await startEmbeddedLedger(options);
  const { url } = node;

  async function restart(whileDown?: () => unknown) {
    await node.close();
    await whileDown?.();
    node = await startEmbeddedLedger({ ...options, port: Number(new URL(url).port) });
  }

  function forgetHistory() {
    const emptied = ['transactions', 'witnesses', 'commands', 'contracts'].map((table) => `DELETE FROM ${table};`);
    new Database(options.file).exec(`${emptied.join('')} UPDATE participant SET pruned_up_to = 0`).close();
  }

  return {
    providerUrl: url,
    consumerUrl: url,
    secret,
    restart,
    reset: () => restart(forgetHistory),
    prune: (upTo: number) => node.prune(upTo),
    async close() {
      await node.close();
      await rm(folder, { recursive: true });
    },
  };
}

export async function startTestLedger() {
  const nodes = onCanton ? cantonNodes() : await embeddedNode();
  const tokenServer = await startTokenServer(nodes.secret);
  const drivers: Ledger[] = [];

  function participantAt(url: string) {
    const token = (userId: string, seconds?: number) => mintToken(nodes.secret, userId, seconds);

    function tokensOf(userId: string, seconds?: number) {
      const credentials = tokenServer.credentialsOf(userId, seconds);
      return oauthToken({ ...credentials, clientSecret: () => credentials.clientSecret });
    }

    /** A driver that submits and reads as the user, and administers as the participant's admin. */
    function ledgerFor(userId: string, tokenSeconds?: number) {
      const ledger = createJsonApiLedger({
        url,
        tokens: tokensOf(userId, tokenSeconds),
        adminTokens: tokensOf(ADMIN_USER),
      });
      drivers.push(ledger);
      return ledger;
    }

    async function administer(path: string, body: object) {
      const headers = { authorization: `Bearer ${await token(ADMIN_USER)}`, 'content-type': 'application/json' };
      const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) });
      if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
      return response.json();
    }

    const allocateParty = async (name: string): Promise<string> =>
      (await administer('/v2/parties', { partyIdHint: unique(name) })).partyDetails.party;

    /** Resolves to the user's id. */
    async function createUser(name: string, { actAs = [], readAs = [], admin }: Rights = {}) {
      const id = unique(name);
      const kinds = [
        ...actAs.map((party) => ({ CanActAs: { value: { party } } })),
        ...readAs.map((party) => ({ CanReadAs: { value: { party } } })),
        ...(admin ? [{ ParticipantAdmin: { value: {} } }] : []),
      ];
      await administer('/v2/users', { user: { id }, rights: kinds.map((kind) => ({ kind })) });
      return id;
    }

    /** A new party, with a user who may act as it and nothing else. */
    async function createActor(name: string) {
      const party = await allocateParty(name);
      const userId = await createUser(name, { actAs: [party] });
      return { party, userId, ledger: ledgerFor(userId), oauth: tokenServer.credentialsOf(userId) };
    }

    return {
      url,
      token,
      /** OAuth client credentials of a user, for a process that a test starts. */
      oauth: tokenServer.credentialsOf,
      admin: ledgerFor(ADMIN_USER),
      ledgerFor,
      allocateParty,
      createUser,
      createActor,
    };
  }

  return {
    provider: participantAt(nodes.providerUrl),
    consumer: participantAt(nodes.consumerUrl),
    /** Only on the stand-in, like the next two. It comes back at the same address with the same state. */
    restart: nodes.restart,
    /** It comes back with its parties and users, and no contracts or history. */
    reset: nodes.reset,
    prune: nodes.prune,
    async close() {
      await Promise.all(drivers.map((ledger) => ledger.close()));
      await tokenServer.close();
      await nodes.close();
    },
  };
}

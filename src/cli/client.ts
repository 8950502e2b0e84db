/** Finds a running canton-a2a, for the commands that need no ledger access. */
import { clientOver } from '../client/client.js';
import { createHttp, type Http } from '../client/http.js';
import type { Client } from '../client/types.js';
import { type ServerOptions, wholeConfigOf } from './options.js';
import { showProgress } from './progress.js';

async function addressOf(options: ServerOptions, as: 'caller' | 'admin'): Promise<{ url: string; key?: string }> {
  const key = as === 'admin' ? options.adminToken : options.key;
  // A configuration's keys go only to its own server.
  if (options.url) return { url: options.url, key };
  const { server, apiKeys, adminToken, ledger } = await wholeConfigOf(options);
  const { readSecret } = await import('./read-secret.js');
  const { network = ledger.network } = options;
  const fitting = apiKeys.find(({ networks = [ledger.network] }) => networks.includes(network));
  const secret = as === 'admin' ? adminToken : (fitting ?? apiKeys[0])?.key;
  const url = server.publicUrl ?? `http://localhost:${server.port}`;
  return { url, key: key ?? (secret && readSecret(secret, as === 'admin' ? 'adminToken' : 'The API key')) };
}

export async function connect(options: ServerOptions, as: 'caller' | 'admin' = 'caller'): Promise<Http> {
  return createHttp({
    ...(await addressOf(options, as)),
    network: options.network,
    as: options.as,
    failFast: true,
    onRetry: ({ message }) => showProgress(`Trying again: ${message}`),
  });
}

export const connectAdmin = (options: ServerOptions): Promise<Http> => connect(options, 'admin');

export const connectCaller = async (options: ServerOptions): Promise<Client> => clientOver(await connect(options));

/** Turns the configuration's references to secrets into what uses them. Errors name the setting, never the value. */
import type { Credentials } from '../a2a/upstream/index.js';
import { CantonA2AError } from '../util/errors.js';
import type { Tls } from '../util/tls.js';
import { oauthToken, staticToken, type TokenSource } from '../util/tokens.js';
import type { AgentConfig, Login, Secret, TlsConfig } from './config.js';
import { readTextFile } from './files.js';

export function readSecret(secret: Secret, setting: string): string {
  if (typeof secret === 'string') return secret;
  const value = ('env' in secret ? process.env[secret.env] : readTextFile(secret.file))?.trim();
  if (value) return value;
  const source = 'env' in secret ? `the environment variable ${secret.env}` : `the file ${secret.file}`;
  throw new CantonA2AError('invalid', `${setting} comes from ${source}, which is missing or empty.`);
}

/** Reads it once now, so that a missing secret stops the start and not a task. */
function readerOf(secret: Secret, setting: string): () => string {
  readSecret(secret, setting);
  return () => readSecret(secret, setting);
}

export const tlsOf = (tls: TlsConfig | undefined, setting: string): Tls | undefined =>
  tls && Object.fromEntries(Object.entries(tls).map(([name, pem]) => [name, readSecret(pem, `${setting}.${name}`)]));

export function tokensOf({ token, oauth }: Login, setting: string): TokenSource | undefined {
  if (token && oauth) throw new CantonA2AError('invalid', `${setting} has both token and oauth. Keep one.`);
  if (token) return staticToken(readerOf(token, `${setting}.token`));
  return oauth && oauthToken({ ...oauth, clientSecret: readerOf(oauth.clientSecret, `${setting}.oauth.clientSecret`) });
}

function credentialsOf(agent: AgentConfig, setting: string): Credentials | undefined {
  const bearer = tokensOf(agent, setting);
  if (bearer && agent.apiKey) throw new CantonA2AError('invalid', `${setting} has two kinds of credentials. Keep one.`);
  if (agent.apiKey) return { apiKey: readerOf(agent.apiKey, `${setting}.apiKey`), header: agent.apiKeyHeader };
  return bearer && { bearer };
}

/** What a call to a configured agent needs, beside its address. */
export function reachOf(agentId: string, agent: AgentConfig = {}) {
  const setting = `worker.agents.${agentId}`;
  return {
    origins: agent.origins,
    credentials: credentialsOf(agent, setting),
    tls: tlsOf(agent.tls, `${setting}.tls`),
  };
}

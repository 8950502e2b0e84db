/** Turns the configuration's references to secrets into what uses them. Errors name the setting, never the value. */
import { parseEndpointUrl } from '../a2a/upstream/endpoint.js';
import type { Credentials } from '../a2a/upstream/index.js';
import { CantonA2AError, messageOf } from '../util/errors.js';
import { readCertificates, readPrivateKey } from '../util/pem.js';
import type { Tls } from '../util/tls.js';
import { oauthToken, staticToken, type TokenSource } from '../util/tokens.js';
import type { AgentConfig, Config, Login, Secret, TlsConfig } from './config.js';
import { readTextFile } from './files.js';

function readSecretFile(path: string, setting: string): string {
  try {
    return readTextFile(path);
  } catch (error) {
    throw new CantonA2AError('invalid', `${setting}: ${messageOf(error)}`);
  }
}

export function readSecret(secret: Secret, setting: string): string {
  if (typeof secret === 'string') return secret;
  const value = ('env' in secret ? process.env[secret.env] : readSecretFile(secret.file, setting))?.trim();
  if (value) return value;
  const source = 'env' in secret ? `the environment variable ${secret.env}` : `the file ${secret.file}`;
  throw new CantonA2AError('invalid', `${setting} comes from ${source}, which is missing or empty.`);
}

/** Reads it once now, so that a missing secret stops the start and not a task. */
function readerOf(secret: Secret, setting: string): () => string {
  readSecret(secret, setting);
  return () => readSecret(secret, setting);
}

export function databaseUrlOf({ url }: NonNullable<Config['database']>): string {
  const text = readSecret(url, 'database.url');
  if (/^postgres(ql)?:\/\//.test(text)) return text;
  throw new CantonA2AError('invalid', 'database.url must be a PostgreSQL URL, such as postgres://user@host/name.');
}

export function tlsOf({ ca, cert, key }: TlsConfig = {}, setting: string): Tls {
  const read = <T>(secret: Secret | undefined, name: string, parse: (text: string, setting: string) => T) =>
    secret === undefined ? undefined : parse(readSecret(secret, `${setting}.${name}`), `${setting}.${name}`);
  const chain = read(cert, 'cert', readCertificates);
  const privateKey = read(key, 'key', readPrivateKey);
  if (chain && privateKey && !chain[0].checkPrivateKey(privateKey)) {
    throw new CantonA2AError(
      'invalid',
      `${setting}.key is not the key of the first certificate in ${setting}.cert. ` +
        'Give a matching pair, with our own certificate before any intermediate.',
    );
  }
  return {
    setting,
    ca: read(ca, 'ca', readCertificates)?.join(''),
    cert: chain?.join(''),
    key: privateKey?.export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}

/** Or calls that the operator meant to protect would go in the clear. */
function assertUsesTls(urls: (string | undefined)[], setting: string): void {
  if (urls.some((url) => url && parseEndpointUrl(url).protocol === 'https:')) return;
  throw new CantonA2AError('invalid', `${setting}.tls is set, so ${setting}.url must start with https://.`);
}

/** Canton takes "Bearer Bearer" over HTTP and not on a websocket, so the mistake would show only in part. */
function fixedToken(token: Secret, setting: string): TokenSource {
  const read = () => readSecret(token, setting).trim();
  if (!/^bearer\s|[\r\n]/i.test(read())) return staticToken(read);
  throw new CantonA2AError(
    'invalid',
    `${setting} must be the token alone, on one line and with no "Bearer" before it.`,
  );
}

export function tokensOf({ token, oauth }: Login, setting: string, tls?: Tls): TokenSource | undefined {
  if (token && oauth) throw new CantonA2AError('invalid', `${setting} has both token and oauth. Keep one.`);
  if (token) return fixedToken(token, `${setting}.token`);
  if (!oauth) return undefined;
  return oauthToken({ ...oauth, tls, clientSecret: readerOf(oauth.clientSecret, `${setting}.oauth.clientSecret`) });
}

/** What a driver needs to reach the participant. */
export function ledgerReachOf(ledger: Config['ledger']) {
  const { url, oauth, admin } = ledger;
  if (ledger.tls) assertUsesTls([url, oauth?.tokenUrl, admin?.oauth?.tokenUrl], 'ledger');
  const tls = tlsOf(ledger.tls, 'ledger.tls');
  return {
    url,
    tls,
    tokens: tokensOf(ledger, 'ledger', tls),
    adminTokens: admin && tokensOf(admin, 'ledger.admin', tls),
  };
}

function credentialsOf(agent: AgentConfig, setting: string, tls: Tls): Credentials | undefined {
  const bearer = tokensOf(agent, setting, tls);
  if (bearer && agent.apiKey) throw new CantonA2AError('invalid', `${setting} has two kinds of credentials. Keep one.`);
  if (agent.apiKey) return { apiKey: readerOf(agent.apiKey, `${setting}.apiKey`), header: agent.apiKeyHeader };
  return bearer && { bearer };
}

/** What a call to a configured agent needs, beside its address. */
export function reachOf(agentId: string, agent: AgentConfig = {}) {
  const setting = `worker.agents.${agentId}`;
  const { url, oauth, origins } = agent;
  if (agent.tls) assertUsesTls([url, oauth?.tokenUrl, ...(origins ?? [])], setting);
  const tls = tlsOf(agent.tls, `${setting}.tls`);
  return { origins, credentials: credentialsOf(agent, setting, tls), tls };
}

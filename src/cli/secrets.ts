/** Turns the configuration's references to secrets into what uses them. Errors name the setting, never the value. */
import { parseEndpointUrl } from '../a2a/upstream/endpoint.js';
import type { Credentials } from '../a2a/upstream/index.js';
import { CantonA2AError } from '../util/errors.js';
import { pemOf, readCertificates, readPrivateKey } from '../util/pem.js';
import type { Tls } from '../util/tls.js';
import { oauthToken, staticToken, type TokenSource } from '../util/tokens.js';
import type { AgentConfig, Config, Login, Secret, TlsConfig } from './config.js';
import { readSecret } from './read-secret.js';

export { readSecret };

const NOT_PEM = 'If it is DER or PKCS #12, convert it to PEM with openssl.';

/** Reads it once now, so that a missing secret stops the start and not a task. */
function readerOf(secret: Secret, setting: string): () => string {
  readSecret(secret, setting);
  return () => readSecret(secret, setting);
}

export function databaseUrlOf({ url }: NonNullable<Config['database']>): string {
  const text = readSecret(url, 'database.url');
  // A URL for a Unix socket may have a user and no host, which only the driver's own parser takes.
  if (/^postgres(ql)?:\/\//.test(text) && URL.canParse(text.replace('@/', '@socket/'))) return text;
  throw new CantonA2AError(
    'invalid',
    'database.url must be a PostgreSQL URL, such as postgres://user@host/name. Percent-encode any / ? or # in a password.',
  );
}

export function tlsOf({ ca, cert, key }: TlsConfig = {}, setting: string): Tls {
  const read = <T>(secret: Secret | undefined, name: string, parse: (text: string, setting: string) => T) =>
    secret === undefined ? undefined : parse(readSecret(secret, `${setting}.${name}`, NOT_PEM), `${setting}.${name}`);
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
    key: privateKey && pemOf(privateKey),
  };
}

export const signingKeysOf = (keys: Secret[] | undefined, setting: string): string[] | undefined =>
  keys?.map((secret, index) => {
    const key = readPrivateKey(readSecret(secret, `${setting}.${index}`, NOT_PEM), `${setting}.${index}`);
    if (key.asymmetricKeyDetails?.namedCurve === 'prime256v1') return pemOf(key);
    const remedy = 'Make one with: openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256';
    throw new CantonA2AError('invalid', `${setting}.${index} must be a P-256 key. ${remedy}`);
  });

function assertUrl(url: string, setting: string): void {
  if (!URL.canParse(url)) throw new CantonA2AError('invalid', `${setting} has a host or a port that is not valid.`);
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
  assertUrl(oauth.tokenUrl, `${setting}.oauth.tokenUrl`);
  return oauthToken({ ...oauth, tls, clientSecret: readerOf(oauth.clientSecret, `${setting}.oauth.clientSecret`) });
}

/** What a driver needs to reach the participant. */
export function ledgerReachOf(ledger: Config['ledger']) {
  const { url, oauth, admin } = ledger;
  assertUrl(url, 'ledger.url');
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
  if (bearer && agent.apiKey)
    throw new CantonA2AError('invalid', `${setting} has apiKey beside token or oauth. Keep one.`);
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

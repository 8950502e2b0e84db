import { isIP, isIPv6 } from 'node:net';
import { checkServerIdentity, createSecureContext } from 'node:tls';
import { Client, connectivityState, credentials } from '@grpc/grpc-js';
import { connectionProblem, type Tls, tlsOptions } from '../../../util/tls.js';
import { bareHost } from '../../outbound/guard.js';
import { CONNECT_TIMEOUT_MS } from '../../outbound/http.js';
import type { Network } from '../agent.js';
import { MAX_REPLY_BYTES } from '../http-client.js';
import type { Route } from '../route.js';

const LAST_ERROR_MS = 1000;

const OPTIONS = {
  'grpc.max_receive_message_length': MAX_REPLY_BYTES,
  // A service config from DNS could turn retries on.
  'grpc.enable_retries': 0,
  'grpc.service_config_disable_resolution': 1,
  'grpc.enable_http_proxy': 0,
  'grpc.enable_channelz': 0,
  // Or a new channel would inherit the backoff of the one that failed.
  'grpc.use_local_subchannel_pool': 1,
};

/**
 * Resolves to a client that is connected. gRPC gives one status to a call that never left and to one that broke
 * halfway, so only a failure here proves that nothing was sent.
 */
export async function connectedClient(route: Route, { channels, guard, links }: Network): Promise<Client> {
  const { url, trust } = route;
  const { tls } = links[trust];
  const known = channels.get(url.origin);
  const addresses = !known && trust === 'foreign' ? await guard.check(url) : undefined;
  const client = known ?? channels.get(url.origin) ?? createClient(url, tls, addresses);
  channels.set(url.origin, client);
  try {
    await ready(client, tls);
    return client;
  } catch (error) {
    if (channels.get(url.origin) === client) channels.delete(url.origin);
    client.close();
    throw error;
  }
}

/** `checked` pins the channel to what the guard saw, so that a second DNS answer cannot slip in. */
function createClient(url: URL, tls: Tls, checked?: string[]): Client {
  const isTls = url.protocol === 'https:';
  const port = url.port || (isTls ? 443 : 80);
  const host = bareHost(url.hostname);
  const security = isTls
    ? credentials.createFromSecureContext(createSecureContext(tlsOptions(tls)), {
        checkServerIdentity: (_name, certificate) => checkServerIdentity(host, certificate),
      })
    : credentials.createInsecure();
  // The library always names the server, and TLS forbids an address as the name. The check above is of the real host.
  const options = { ...OPTIONS, 'grpc.ssl_target_name_override': isIP(host) ? 'unnamed.invalid' : host };
  if (!checked) return new Client(`dns:${url.hostname}:${port}`, security, options);
  const ipv4 = checked.filter((address) => !isIPv6(address));
  const target =
    ipv4.length > 0
      ? `ipv4:${ipv4.map((address) => `${address}:${port}`)}`
      : `ipv6:${checked.map((address) => `[${address}]:${port}`)}`;
  return new Client(target, security, { ...options, 'grpc.default_authority': url.host });
}

/** A channel tells why it is down only by failing a call. This one would be harmless if it got through. */
const lastError = (client: Client) =>
  new Promise<string>((resolve) => {
    const bytes = (data: Buffer) => data;
    const options = { deadline: Date.now() + LAST_ERROR_MS };
    client.makeUnaryRequest('/grpc.health.v1.Health/Check', bytes, bytes, Buffer.alloc(0), options, (error) =>
      resolve(/Last error: (.*?)(\. Resolution note|$)/s.exec(error?.details ?? '')?.[1] ?? error?.details ?? ''),
    );
  });

async function ready(client: Client, tls: Tls): Promise<void> {
  const channel = client.getChannel();
  const deadline = Date.now() + CONNECT_TIMEOUT_MS;
  for (;;) {
    const state = channel.getConnectivityState(true);
    if (state === connectivityState.READY) return;
    if (state === connectivityState.SHUTDOWN) throw new Error('The gRPC connection was closed.');
    if (state === connectivityState.TRANSIENT_FAILURE) {
      const why = connectionProblem(await lastError(client), tls);
      throw new Error(
        `No gRPC connection could be made. Check the address in the card, and whether it uses TLS. ${why}`,
      );
    }
    await new Promise<void>((resolve, reject) =>
      channel.watchConnectivityState(state, deadline, (error) => (error ? reject(error) : resolve())),
    );
  }
}

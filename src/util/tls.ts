/** What we trust and present in a TLS handshake, and what to tell the operator when one fails. */
import { X509Certificate } from 'node:crypto';
import { Agent, buildConnector } from 'undici';
import { messageOf } from './errors.js';

/** In PEM form, as Node's TLS options take them. `ca` replaces Node's own list of authorities. */
export interface Tls {
  ca?: string;
  cert?: string;
  key?: string;
  /** Where the operator sets these, such as `ledger.tls`. Absent for a connection that has no such setting. */
  setting?: string;
}

export const tlsOptions = ({ ca, cert, key }: Tls = {}) => ({ ca, cert, key });

/**
 * Over HTTP/2, undici sends a request again by itself when a server says that it has not begun it. Were that wrong, or
 * were the second connection to fail, we could not tell that the first copy had left.
 */
const HTTP_1 = { allowH2: false };

export const createDispatcher = (connect: buildConnector.connector, options?: Agent.Options): Agent =>
  new Agent({ ...options, ...HTTP_1, connect });

export function tlsConnector(tls?: Tls, options?: buildConnector.BuildOptions): buildConnector.connector {
  const connect = buildConnector({ ...tlsOptions(tls), ...options, ...HTTP_1 });
  return (target, done) =>
    connect(target, (error, socket) => {
      if (error) return done(error, null);
      // Node leaves a socket open after a TLS alert, and undici would report only the end that follows.
      socket.once('error', (alert) => socket.destroy(alert));
      done(null, socket);
    });
}

const UNTRUSTED =
  /self.signed certificate|unable to (verify the first|get (local )?issuer) certificate|certificate signature failure/;
/** Under TLS 1.3 these come after we have sent the request, but still from a server that never finished its handshake. */
const REFUSAL = /alert (certificate \w+|unknown ca|(bad|unsupported) certificate|handshake failure|access denied)/;
const HUNG_UP = /ECONNRESET|EPIPE|other side closed|socket hang up|socket disconnected/;

/** The server turned our certificate down, or the lack of one, so it read nothing that we sent. */
export const isHandshakeRefusal = (error: unknown): boolean => REFUSAL.test(messageOf(error));

function aboutOurCertificate({ cert, setting }: Tls): string {
  if (!setting) return 'If it wants a client certificate, none can be given here.';
  if (!cert) return `If it wants a client certificate, set ${setting}.cert and ${setting}.key.`;
  const expiry = new Date(new X509Certificate(cert).validTo);
  return expiry.getTime() < Date.now()
    ? `${setting}.cert expired at ${expiry.toISOString()}. Renew it, and restart.`
    : `Check that it trusts the issuer of ${setting}.cert, and that the intermediate certificates are in there.`;
}

/** Goes by OpenSSL's words and not by the error's code, as gRPC passes on only the words. */
function advice(text: string, tls: Tls): string | undefined {
  const { ca, cert, setting } = tls;
  const trusted = setting ? `${setting}.ca` : 'the file that NODE_EXTRA_CA_CERTS names';
  if (UNTRUSTED.test(text)) {
    const remedy = ca
      ? `Add the root that it leads to, and any intermediate that the server leaves out, to ${trusted}.`
      : `If a private authority issued it, put that authority's certificate in ${trusted}.`;
    return `The server's certificate is not trusted (${UNTRUSTED.exec(text)?.[0]}). ${remedy}`;
  }
  if (REFUSAL.test(text)) {
    return `The server refused the TLS handshake (${REFUSAL.exec(text)?.[1]}). ${aboutOurCertificate(tls)}`;
  }
  const lapse = /certificate (has expired|is not yet valid)/.exec(text)?.[1];
  if (lapse) {
    return `The server's certificate, or its authority's in ${trusted}, ${lapse}. Renew it, or check this machine's clock.`;
  }
  const names = /does not match certificate's altnames: (.*?)( \(\d{4}-|$)/s.exec(text)?.[1];
  if (names) {
    return `The server's certificate is for another host (${names.trim().slice(0, 200)}). Use a name from it in the URL, or reissue it.`;
  }
  if (/wrong version number|packet length too long/.test(text)) {
    return 'The server does not speak TLS on this port. Check the port, or use http:// in the URL.';
  }
  // Some servers give no reason when they turn a certificate down.
  if (cert && HUNG_UP.test(text)) return `The server hung up (${HUNG_UP.exec(text)?.[0]}). ${aboutOurCertificate(tls)}`;
  return undefined;
}

/** The cause of a failed connection, with the setting and the fix where TLS is to blame. */
export function connectionProblem(error: unknown, tls: Tls = {}): string {
  // A name with several addresses fails with an AggregateError, which has a code and no message.
  const text = messageOf(error) || String((error as NodeJS.ErrnoException).code);
  return advice(text, tls) ?? text;
}

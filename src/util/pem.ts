/** Reads certificates and keys. Node would pass over a damaged authority in silence, and fail only on each connection. */
import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { CantonA2AError } from './errors.js';

const invalid = (message: string) => new CantonA2AError('invalid', message);

/** Environment variables and YAML turn line ends into spaces or `\n`, so each block is laid out anew. */
function blocksOf(text: string, kind: string): string[] {
  const pattern = new RegExp(`-----BEGIN ([A-Z ]*${kind})-----([^-]*)(-----END \\1-----)?`, 'g');
  return [...text.matchAll(pattern)].map(([, label, body = '', end = '']) => {
    const lines = body.replace(/\\[nr]|\s/g, '').match(/.{1,64}/g) ?? [];
    return [`-----BEGIN ${label}-----`, ...lines, end, ''].join('\n');
  });
}

function noBlock(text: string, setting: string, wanted: string): CantonA2AError {
  const other = /-----BEGIN ([A-Z ]{1,40})-----/.exec(text)?.[1];
  const hint = other
    ? `It holds a ${other.toLowerCase()}.`
    : /^[^\n]{1,255}\.\w{2,4}$/.test(text)
      ? 'To name a file, write { file: PATH }.'
      : 'That is text with a -----BEGIN line.';
  return invalid(`${setting} must hold ${wanted} in PEM form. ${hint}`);
}

export function readCertificates(text: string, setting: string): [X509Certificate, ...X509Certificate[]] {
  const [first, ...rest] = blocksOf(text, 'CERTIFICATE').map((block, index) => {
    try {
      return new X509Certificate(block);
    } catch {
      throw invalid(`Certificate ${index + 1} in ${setting} is damaged or cut short. Copy it again, whole.`);
    }
  });
  if (!first) throw noBlock(text, setting, 'a certificate');
  return [first, ...rest];
}

export function readPrivateKey(text: string, setting: string): KeyObject {
  if (/BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(text)) {
    throw invalid(`${setting} has a passphrase. Give the key without one, as \`openssl pkey -in FILE\` prints it.`);
  }
  const [block, second] = blocksOf(text, 'PRIVATE KEY');
  if (!block) throw noBlock(text, setting, 'a private key');
  if (second) throw invalid(`${setting} holds several private keys. Keep one.`);
  try {
    return createPrivateKey(block);
  } catch {
    throw invalid(`The key in ${setting} is damaged or cut short. Give it whole, as \`openssl pkey\` writes it.`);
  }
}

export const pemOf = (key: KeyObject): string => key.export({ type: 'pkcs8', format: 'pem' }).toString();

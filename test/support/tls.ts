/** Certificates that `openssl` makes for one run, and real TLS in front of any plain server on loopback. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { onTestFinished } from 'vitest';

const CONFIG = `
[ca]
default_ca = own
[own]
database = index.txt
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
policy = any
[any]
commonName = supplied
[authority]
basicConstraints = critical,CA:true
[loopback]
subjectAltName = DNS:localhost,IP:127.0.0.1
[elsewhere]
subjectAltName = DNS:elsewhere.test
`;
const PAST = '-startdate 20200101000000Z -enddate 20210101000000Z';

export function makeCertificates() {
  const folder = mkdtempSync(join(tmpdir(), 'canton-a2a-tls-'));
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd: folder, stdio: 'pipe' });
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  writeFileSync(join(folder, 'ca.cnf'), CONFIG);
  writeFileSync(join(folder, 'index.txt'), '');

  function issue(name, issuer, kind, dates = '-startdate 20200101000000Z -days 2') {
    openssl(`req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out csr`);
    const signer = `${issuer === name ? '-selfsign' : `-cert ${issuer}.pem`} -keyfile ${issuer}.key`;
    openssl(`ca -batch -notext -config ca.cnf ${signer} -extensions ${kind} ${dates} -in csr -out ${name}.pem`);
    return { cert: read(`${name}.pem`), key: read(`${name}.key`) };
  }

  try {
    const ca = issue('root', 'root', 'authority').cert;
    const otherCa = issue('other', 'other', 'authority').cert;
    const intermediate = issue('intermediate', 'root', 'authority').cert;
    const client = issue('client', 'intermediate', 'elsewhere');
    return {
      ca,
      otherCa,
      intermediate,
      server: issue('server', 'root', 'loopback'),
      expired: issue('expired', 'root', 'loopback', PAST),
      misnamed: issue('misnamed', 'root', 'elsewhere'),
      client: { cert: client.cert + intermediate, key: client.key },
      stranger: issue('stranger', 'other', 'elsewhere'),
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** `options` are a TLS server's. `callers` has the name on each connection's client certificate, if it had one. */
export async function tlsFront(targetUrl, options) {
  const sockets = new Set();
  const callers = [];
  const server = createServer(options, (socket) => {
    callers.push(socket.getPeerCertificate().subject?.CN);
    pipeline(socket, connect(Number(new URL(targetUrl).port), '127.0.0.1'), socket, () => {});
  });
  server.on('connection', (socket) => sockets.add(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const hangUp = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    server.close();
    hangUp();
  });
  return { url: `https://127.0.0.1:${server.address().port}`, callers, server, hangUp };
}

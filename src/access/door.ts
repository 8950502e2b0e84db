/** Every request comes through here once: who sends it, as which party, to which network, and within what rate. */
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { Store } from '../store/store.js';
import { CantonA2AError } from '../util/errors.js';
import { type Headers, issuePass, notReadable, type Pass } from './access.js';
import { type Credential, fingerprint } from './credential.js';
import { createJournal } from './journal.js';
import { type KeySettings, openKeys } from './keys.js';
import { createOidc, type OidcSettings } from './oidc.js';
import type { Policy } from './policy.js';
import { mayReadAs } from './scopes.js';
import { createSharedLimiter } from './shared-limiter.js';
import { createLimiter } from './tiers.js';

export interface DoorOptions {
  policy: Policy;
  apiKeys: (KeySettings & { id?: string; key: string })[];
  adminToken?: string;
  /** Calls without credentials act as this party, on the default network and at any rate. */
  anonymousParty?: string;
  oidc?: OidcSettings;
  store: Store;
  log: Logger;
  now?: () => number;
}

export interface Knock {
  /** From the address. The header is read here. */
  network?: string;
  /** For the audit log. They are asked for only when something is written to it. */
  describe(): { action: string; address?: string };
  onRefusal?(error: CantonA2AError): void;
}

export type Door = Awaited<ReturnType<typeof openDoor>>;

const SWEEP_MS = 500;
const FLUSH_MS = 5000;
const JWT = /^[\w-]+\.[\w-]+\.[\w-]*$/;

const unauthenticated = (message: string) => new CantonA2AError('unauthenticated', message);
const textOf = (header: unknown): string | undefined => (header === undefined ? undefined : String(header));

export async function openDoor(options: DoorOptions) {
  const { policy, adminToken, anonymousParty, store, log, now = Date.now } = options;
  const journal = createJournal(store, now);
  const limiter = createLimiter();
  const sharedLimiter = store.shared && createSharedLimiter(store, now);
  const keys = await openKeys({ configured: options.apiKeys, store, now, onChange: sweep });
  const verifyToken = options.oidc && createOidc(options.oidc, now);
  const admin = adminToken && fingerprint(adminToken);
  const anonymous: Credential | undefined = anonymousParty
    ? { id: 'anonymous', subject: 'anonymous', scopes: { party: anonymousParty }, lapse: () => undefined }
    : undefined;
  /** The credentials that have had a stream or a waiting call. */
  const watched = new Map<Credential, AbortController>();

  function ended(credential: Credential): AbortSignal {
    const known = watched.get(credential);
    if (known) return known.signal;
    const control = new AbortController();
    setMaxListeners(0, control.signal);
    watched.set(credential, control);
    sweep();
    return control.signal;
  }

  function sweep(): void {
    for (const [credential, control] of watched) {
      const lapse = credential.lapse(now());
      if (!lapse) continue;
      watched.delete(credential);
      control.abort(unauthenticated(lapse));
    }
  }

  function admit(
    pass: Pass,
    credential: Credential,
    selector: string | undefined,
    as: string | undefined,
    refusal?: Error,
  ): void {
    const { id, subject, scopes } = credential;
    const at = now();
    const lapse = credential.lapse(at);
    if (lapse) throw unauthenticated(lapse);
    const [tier, { perMinute, writes }] = policy.tierOf(scopes);
    pass.charge = () => {
      if (refusal) throw refusal;
      if (credential !== anonymous && !sharedLimiter) limiter.charge(id, tier, perMinute, at);
      journal.countCall(credential, at);
    };
    pass.network = policy.networkFor(selector, scopes);
    const party = as ?? scopes.party;
    if (!mayReadAs(scopes, party)) throw notReadable(party);
    if (!writes) pass.readOnly = `The tier "${tier}" allows no writes.`;
    pass.caller = { id, subject, party, network: pass.network, scopes, ended: () => ended(credential) };
  }

  /** Routes cannot wait for the store, so a replica takes the call's permit before any asks for it. */
  function permitFor({ id, scopes, lapse }: Credential) {
    const [tier, { perMinute }] = policy.tierOf(scopes);
    return lapse(now()) ? undefined : sharedLimiter?.charge(id, tier, perMinute);
  }

  /** It never fails: a fault waits on the pass for the first route that asks who is calling. */
  async function enter(headers: Headers, knock: Knock): Promise<Pass> {
    let actor = 'unknown';
    const pass: Pass = {
      network: knock.network ?? policy.defaultNetwork,
      onRefusal(error) {
        const reason = error.code === 'rate-limited' ? 'Over the rate of its tier.' : error.message;
        journal.refusal({ actor, network: pass.network, ...knock.describe(), reason });
        knock.onRefusal?.(error);
      },
    };
    issuePass(headers, pass);
    try {
      const selector = textOf(headers['x-canton-network']) ?? knock.network;
      if (knock.network && selector !== knock.network) {
        throw new CantonA2AError('invalid', 'The address and the header X-Canton-Network name different networks.');
      }
      const secret = textOf(headers['x-api-key'] ?? headers.authorization)?.replace(/^bearer +/i, '');
      const hash = secret === undefined ? undefined : fingerprint(secret);
      let credential = hash ? keys.find(hash) : anonymous;
      if (secret !== undefined && hash && !credential && hash !== admin) {
        credential = await (verifyToken && JWT.test(secret) ? verifyToken(secret, hash) : keys.findNew(hash));
        if (!credential) throw unauthenticated('The API key is not known here.');
      }
      pass.isAdmin = hash !== undefined && hash === admin;
      actor = credential?.id ?? (pass.isAdmin ? 'admin' : actor);
      const refusal = sharedLimiter && credential && credential !== anonymous ? await permitFor(credential) : undefined;
      if (credential) admit(pass, credential, selector, textOf(headers['x-canton-as']), refusal);
      else pass.network = policy.networkFor(selector);
    } catch (error) {
      if (!(error instanceof CantonA2AError)) log.error({ err: error }, 'credentials could not be checked');
      pass.fault = error instanceof CantonA2AError ? error : unauthenticated('The credentials could not be checked.');
    }
    return pass;
  }

  async function flush(): Promise<void> {
    limiter.forgetIdle(now());
    await Promise.all([journal.flush(), sharedLimiter?.forgetIdle()]).catch((err) =>
      log.error({ err }, 'calls and refusals could not be stored'),
    );
  }
  const timers = [setInterval(sweep, SWEEP_MS), setInterval(flush, FLUSH_MS)];

  return {
    enter,
    policy,
    keys,
    journal,
    close(): Promise<void> {
      for (const timer of timers) clearInterval(timer);
      return flush();
    },
  };
}

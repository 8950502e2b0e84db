/** API keys: those of the configuration, and those that the admin makes, which are stored as hashes. */
import { randomBytes } from 'node:crypto';
import type { Store } from '../store/store.js';
import { CantonA2AError } from '../util/errors.js';
import { excerpt } from '../util/json.js';
import { type Credential, fingerprint, newSecret } from './credential.js';
import type { Scopes } from './scopes.js';

export interface KeySettings extends Scopes {
  /** Whose key it is. Usage can be added up by this. */
  subject?: string;
  expiresAt?: string;
}

export interface Key {
  id: string;
  subject: string;
  scopes: Scopes;
  source: 'config' | 'admin';
  createdAt?: string;
  expiresAt?: string;
  revokedAt?: string;
}

/** After a rotation the old secret is good `until` the end of its grace. */
type StoredKey = Key & { secrets: { hash: string; until?: number }[] };

interface KeysOptions {
  configured: (KeySettings & { id?: string; key: string })[];
  store: Store;
  now(): number;
  /** Called when a secret may have stopped being good. */
  onChange(): void;
}

const shown = ({ secrets: _secrets, ...key }: StoredKey): Key => key;

function keyOf(id: string, source: Key['source'], secret: string, settings: KeySettings): StoredKey {
  const { subject = id, expiresAt, ...scopes } = settings;
  return { id, subject, scopes, source, expiresAt, secrets: [{ hash: fingerprint(secret) }] };
}

export async function openKeys({ configured, store, now, onChange }: KeysOptions) {
  const keys = new Map<string, StoredKey>();
  const credentials = new Map<string, Credential>();

  function lapseOf(id: string, hash: string, at: number): string | undefined {
    const key = keys.get(id);
    if (!key || key.revokedAt) return 'The API key was revoked.';
    if (key.expiresAt && !(at < Date.parse(key.expiresAt))) return 'The API key has expired.';
    const { until = Number.POSITIVE_INFINITY } = key.secrets.find((secret) => secret.hash === hash) ?? { until: 0 };
    return at < until ? undefined : 'The API key was replaced by a new one.';
  }

  function remember(key: StoredKey): void {
    const { id, subject, scopes } = key;
    keys.set(id, key);
    for (const { hash } of key.secrets) {
      if (!credentials.has(hash)) credentials.set(hash, { id, subject, scopes, lapse: (at) => lapseOf(id, hash, at) });
    }
  }

  const saved = store.topic<StoredKey>('key', (key) => {
    remember(key);
    onChange();
  });
  await store.write(async ({ db }) => {
    for (const row of await db.selectFrom('keys').select('data').execute()) remember(JSON.parse(row.data));
  });
  for (const { key, id = `config-${fingerprint(fingerprint(key)).slice(0, 12)}`, ...settings } of configured) {
    if (keys.has(id)) throw new CantonA2AError('invalid', `Two API keys have the id "${id}".`);
    remember(keyOf(id, 'config', key, settings));
  }

  /** Reads the key inside the write, so that a rotation cannot undo a revocation that it raced. */
  const change = (id: string, edit: (key: StoredKey) => void): Promise<Key> =>
    store.write(async (tx) => {
      const { db } = tx;
      if (keys.get(id)?.source === 'config') {
        throw new CantonA2AError('conflict', `The key ${id} is in the configuration. Change it there, and restart.`);
      }
      const row = await db.selectFrom('keys').select('data').where('id', '=', id).executeTakeFirst();
      if (!row) throw new CantonA2AError('not-found', `There is no key ${excerpt(id)}.`);
      const key: StoredKey = JSON.parse(row.data);
      edit(key);
      await db
        .updateTable('keys')
        .set({ data: JSON.stringify(key) })
        .where('id', '=', id)
        .execute();
      saved(tx, key);
      return shown(key);
    });

  return {
    find: (hash: string): Credential | undefined => credentials.get(hash),
    /** For a key that another replica may have made a moment ago. */
    async findNew(hash: string): Promise<Credential | undefined> {
      await store.shared?.refresh();
      return credentials.get(hash);
    },
    list: (): Key[] => [...keys.values()].map(shown),
    /** `key` is the secret, which nothing can show again. */
    async create(settings: KeySettings): Promise<Key & { key: string }> {
      const secret = newSecret('key');
      const id = `key-${randomBytes(6).toString('hex')}`;
      const key = { ...keyOf(id, 'admin', secret, settings), createdAt: new Date(now()).toISOString() };
      await store.write(async (tx) => {
        await tx.db
          .insertInto('keys')
          .values({ id, data: JSON.stringify(key) })
          .execute();
        saved(tx, key);
      });
      return { ...shown(key), key: secret };
    },
    /** The id stays, and with it the key's tier, budget and usage. */
    async rotate(id: string, graceSeconds: number): Promise<Key & { key: string }> {
      const secret = newSecret('key');
      const rotated = await change(id, (key) => {
        if (key.revokedAt) throw new CantonA2AError('conflict', `The key ${id} was revoked. Create a new one.`);
        const end = now() + graceSeconds * 1000;
        const old = key.secrets.map(({ hash, until = end }) => ({ hash, until: Math.min(until, end) }));
        key.secrets = [...old.filter(({ until }) => until > now()), { hash: fingerprint(secret) }];
      });
      return { ...rotated, key: secret };
    },
    revoke: (id: string): Promise<Key> =>
      change(id, (key) => {
        key.revokedAt ??= new Date(now()).toISOString();
      }),
  };
}

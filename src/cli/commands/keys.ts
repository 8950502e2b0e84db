/** The admin's commands for keys, their usage and the audit log. */
import { Command, InvalidArgumentError, Option } from 'commander';
import type { AuditEntry } from '../../access/journal.js';
import type { Key } from '../../access/keys.js';
import type { Usage } from '../../api/usage.js';
import { CantonA2AError } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import { connectAdmin } from '../client.js';
import { type Money, money, repeated, type ServerOptions, wholeNumber, withAdmin } from '../options.js';
import { print, printJson, printTable, shortParty } from '../output.js';

interface CreateOptions extends ServerOptions {
  subject?: string;
  actAs?: string[];
  readAs?: string[];
  allowNetwork?: string[];
  agent?: string[];
  skill?: string[];
  tier?: string;
  expires?: string;
  requireMandate?: boolean;
  perRequest?: Money;
  perDay?: Money;
  payee?: string[];
}

const keyPath = (id: string) => `/v1/admin/keys/${encodeURIComponent(id)}`;

function expiry(text: string): string {
  const [, count, unit] = /^(\d{1,5})([hd])$/i.exec(text) ?? [];
  if (count)
    return new Date(Date.now() + Number(count) * (unit?.toLowerCase() === 'h' ? 1 : 24) * 3_600_000).toISOString();
  if (/^\d{4}-\d\d-\d\dT/.test(text)) return text;
  throw new InvalidArgumentError('Expected hours or days, such as 12h or 90d, or a time such as 2030-01-31T00:00:00Z.');
}

function spendingOf({ perRequest, perDay, payee: payees }: CreateOptions) {
  const currency = (perRequest ?? perDay)?.currency;
  if (!currency && !payees) return undefined;
  if (!currency || (perDay && perDay.currency !== currency)) {
    throw new CantonA2AError('invalid', 'A spending policy needs --per-request or --per-day, in one currency.');
  }
  return { currency, perRequest: perRequest?.amount, perDay: perDay?.amount, payees };
}

function printSecret(key: Key & { key: string }, json?: boolean): void {
  if (json) printJson(key);
  else print(`Id   ${key.id}\nKey  ${key.key}\n\nThe key is not stored, and cannot be shown again.`);
}

function stateOf({ revokedAt, expiresAt }: Key): string {
  if (revokedAt) return 'revoked';
  if (!expiresAt) return 'active';
  return Date.parse(expiresAt) > Date.now() ? `until ${expiresAt}` : 'expired';
}

export function keysCommand(): Command {
  const keys = new Command('keys').description('as the admin: manage API keys, and read their usage and the audit log');
  const sub = (name: string, description: string, isDefault = false) =>
    withAdmin(keys.command(name, { isDefault }).description(description));

  sub('list', 'list the keys', true).action(async (options: ServerOptions) => {
    const reply = await (await connectAdmin(options)).call<{ keys: Key[] }>('/v1/admin/keys');
    const rows = reply.keys.map((key) => [
      key.id,
      key.subject,
      shortParty(key.scopes.party),
      key.scopes.tier ?? 'standard',
      stateOf(key),
    ]);
    if (options.json) printJson(reply);
    else printTable([['ID', 'SUBJECT', 'PARTY', 'TIER', 'STATE'], ...rows]);
  });

  sub('create', 'make a key, and show it once')
    .argument('<party>', 'its primary party')
    .option('--subject <name>', 'whose key it is')
    .option('--act-as <party>', 'another party that it may act as (repeatable)', repeated)
    .option(
      '--read-as <party>',
      'a party that it may only read as, which may be the primary one (repeatable)',
      repeated,
    )
    .option(
      '--allow-network <name>',
      'a network that it may use, in place of --network or the default (repeatable)',
      repeated,
    )
    .option('--agent <owner/id>', 'limit it to this agent (repeatable)', repeated)
    .option('--skill <id>', 'limit it to this skill (repeatable)', repeated)
    .option('--tier <name>', 'free, standard (the default), priority, or one of your own')
    .option('--expires <when>', 'such as 90d, 12h or 2030-01-31T00:00:00Z', expiry)
    .option('--require-mandate', 'each message needs an AP2 mandate')
    .option('--per-request <money>', 'the most that one request may spend, such as "1000 USD"', money)
    .option('--per-day <money>', 'the most that it may spend in a UTC day', money)
    .option('--payee <name>', 'a payee that it may pay (repeatable)', repeated)
    .action(async (party: string, options: CreateOptions) => {
      const {
        subject,
        actAs,
        readAs,
        agent: agents,
        skill: skills,
        tier,
        expires: expiresAt,
        requireMandate,
      } = options;
      const networks = options.allowNetwork ?? (options.network ? [options.network] : undefined);
      const body = {
        party,
        subject,
        actAs,
        readAs,
        networks,
        agents,
        skills,
        tier,
        expiresAt,
        requireMandate,
        spending: spendingOf(options),
      };
      printSecret(await (await connectAdmin(options)).call('/v1/admin/keys', { body }), options.json);
    });

  sub('rotate', 'give a key a new secret')
    .argument('<id>')
    .option('--grace-seconds <n>', 'how long the old secret still works', wholeNumber, '0')
    .action(async (id: string, options: ServerOptions & { graceSeconds: string }) => {
      const body = { graceSeconds: Number(options.graceSeconds) };
      printSecret(await (await connectAdmin(options)).call(`${keyPath(id)}/rotate`, { body }), options.json);
    });

  sub('revoke', 'end a key, and its open streams')
    .argument('<id>')
    .action(async (id: string, options: ServerOptions) => {
      const key = await (await connectAdmin(options)).call(`${keyPath(id)}/revoke`, { body: {} });
      if (options.json) printJson(key);
      else print(`Revoked ${id}.`);
    });

  sub('usage', 'calls, tasks, fees and ledger traffic')
    .addOption(new Option('--by <what>', 'what to add up by').choices(['key', 'subject']).default('key'))
    .action(async (options: ServerOptions & { by: string }) => {
      const reply = await (await connectAdmin(options)).call<{ usage: Usage[] }>('/v1/admin/usage', {
        query: { groupBy: options.by },
      });
      const rows = reply.usage.map(({ name, calls, lastCall = '', tasks, fees, trafficCost }) => {
        const money = fees.map(({ currency, owed, paid }) => `${currency} ${paid} paid, ${owed} owed`).join('; ');
        return [name, String(calls), lastCall, String(tasks), String(trafficCost), money];
      });
      if (options.json) printJson(reply);
      else printTable([[options.by.toUpperCase(), 'CALLS', 'LAST CALL', 'TASKS', 'TRAFFIC', 'FEES'], ...rows]);
    });

  sub('audit', 'admin actions and refusals, newest first')
    .option('--limit <n>', 'the most to list', wholeNumber, '50')
    .action(async (options: ServerOptions & { limit: string }) => {
      const client = await connectAdmin(options);
      const entries = await client.collect<AuditEntry>('/v1/admin/audit', 'entries', {}, Number(options.limit));
      const rows = entries.map(({ at, actor, action, status = '', reason, count = 1 }) => {
        const result = reason ? `refused${count > 1 ? ` ${count} times` : ''}: ${reason}` : String(status);
        return [at, actor, excerpt(action, 70), result];
      });
      if (options.json) printJson({ entries });
      else printTable([['TIME', 'WHO', 'WHAT', 'RESULT'], ...rows]);
    });
  return keys;
}

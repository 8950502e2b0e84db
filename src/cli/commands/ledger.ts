/** The participant's parties, DARs, rights and identity providers, through a running server's admin routes. */
import { readFile } from 'node:fs/promises';
import { Command, Option } from 'commander';
import type { Http } from '../../client/http.js';
import type { IdentityProvider, NewParty, PartyDetails, Right } from '../../ledger/admin.js';
import { CantonA2AError, messageOf } from '../../util/errors.js';
import { connectAdmin } from '../client.js';
import { repeated, type ServerOptions, withAdmin } from '../options.js';
import { print, printJson, printTable } from '../output.js';
import { waitingFor } from '../progress.js';

const BASE = '/v1/admin/ledger';
const PROVIDERS = `${BASE}/identity-providers`;

const RIGHTS = [
  ['CanActAs', '--act-as <party>', 'submit and read as this party (repeatable)'],
  ['CanReadAs', '--read-as <party>', 'read as this party (repeatable)'],
  ['CanExecuteAs', '--execute-as <party>', 'execute signed submissions of this party (repeatable)'],
  ['CanReadAsAnyParty', '--read-as-any-party', 'read as every party'],
  ['CanExecuteAsAnyParty', '--execute-as-any-party', 'execute signed submissions of every party'],
  ['ParticipantAdmin', '--participant-admin', 'administer the participant'],
  ['IdentityProviderAdmin', '--identity-provider-admin', "administer the user's identity provider"],
] as const;

const rightsPath = (user: string) => `${BASE}/users/${encodeURIComponent(user)}/rights`;
const providerPath = (id: string) => `${PROVIDERS}/${encodeURIComponent(id)}`;
const sub = (parent: Command, usage: string, description: string) =>
  withAdmin(parent.command(usage).description(description));

async function call<Reply>(options: ServerOptions, show: (reply: Reply) => void, ...what: Parameters<Http['call']>) {
  waitingFor('the participant');
  const reply = await (await connectAdmin(options)).call<Reply>(...what);
  (options.json ? printJson : show)(reply);
}

const printList = (heading: string[], rows: string[][], none: string) =>
  rows.length > 0 ? printTable([heading, ...rows]) : print(none);

const printRights = (rights: Right[], heading: string, none: string) =>
  printList(
    [heading, 'PARTY'],
    rights.map(({ kind, party = '' }) => [kind, party]),
    none,
  );

function printProviders(providers: IdentityProvider[]): void {
  const rows = providers.map((it) => [it.id, it.isDeactivated ? 'no' : 'yes', it.issuer, it.jwksUrl, it.audience]);
  printList(['ID', 'ACTIVE', 'ISSUER', 'JWKS', 'AUDIENCE'], rows, 'There is only the default identity provider.');
}

function partiesCommand(): Command {
  const parties = new Command('parties').description('list and allocate parties');
  sub(parties, 'list', 'list the parties that the participant knows').action(async (options: ServerOptions) => {
    const client = await connectAdmin(options);
    const found = await client.collect<PartyDetails>(`${BASE}/parties`, 'parties', { query: { pageSize: 1000 } });
    if (options.json) return printJson({ parties: found });
    const rows = found.map(({ party, isLocal, displayName = '' }) => [party, isLocal ? 'yes' : 'no', displayName]);
    printList(['PARTY', 'LOCAL', 'NAME'], rows, 'The participant knows no parties.');
  });
  sub(parties, 'allocate <hint>', 'allocate a party, and print its id')
    .option('--display-name <name>', 'a name that only this participant keeps')
    .option('--user-id <id>', 'let this ledger user act as it')
    .option('--synchronizer-id <id>', 'where the participant is connected to several')
    .option('--identity-provider-id <id>', 'in place of the default one')
    .action((hint: string, options: ServerOptions & NewParty) => {
      const { displayName, userId, synchronizerId, identityProviderId } = options;
      const body = { hint, displayName, userId, synchronizerId, identityProviderId };
      return call<PartyDetails>(options, ({ party }) => print(party), `${BASE}/parties`, { body });
    });
  return parties;
}

function rightsCommand(): Command {
  const rights = new Command('rights').description("list, grant and revoke a ledger user's rights");
  sub(rights, 'list <user>', "list the user's rights").action((user: string, options: ServerOptions) =>
    call<{ rights: Right[] }>(options, (reply) => printRights(reply.rights, 'RIGHT', 'No rights.'), rightsPath(user)),
  );
  for (const [action, heading] of [
    ['grant', 'GRANTED'],
    ['revoke', 'REVOKED'],
  ] as const) {
    const command = sub(rights, `${action} <user>`, `${action} rights, and print those that changed`);
    const flags = RIGHTS.map(([kind, usage, description]) => {
      const option = new Option(usage, description);
      command.addOption(option.required ? option.argParser(repeated) : option);
      return { kind, name: option.attributeName() };
    });
    command
      .option('--identity-provider-id <id>', "the user's, unless that is the default one")
      .action((user: string, options: ServerOptions & Record<string, string[] | true | undefined>) => {
        const asked = flags.flatMap(({ kind, name }): Right[] => {
          const given = options[name] ?? [];
          return given === true ? [{ kind }] : given.map((party) => ({ kind, party }));
        });
        if (asked.length === 0) throw new CantonA2AError('invalid', 'Name a right, such as --read-as PARTY.');
        const body = { rights: asked, identityProviderId: options.identityProviderId };
        const show = ({ changed }: { changed: Right[] }) => printRights(changed, heading, 'Nothing changed.');
        return call(options, show, `${rightsPath(user)}/${action}`, { body });
      });
  }
  return rights;
}

function providersCommand(): Command {
  type Options = ServerOptions & Partial<IdentityProvider> & { active?: 'yes' | 'no' };
  const providers = new Command('identity-providers').alias('idps').description('manage who may issue ledger tokens');
  const fieldsOf = ({ issuer, jwksUrl, audience, active }: Options) => ({
    issuer,
    jwksUrl,
    audience,
    isDeactivated: active && active === 'no',
  });
  const withFields = (command: Command, isNew: boolean) =>
    command
      .addOption(new Option('--issuer <issuer>', 'the iss claim of its tokens').makeOptionMandatory(isNew))
      .addOption(new Option('--jwks-url <url>', 'where the participant fetches its keys').makeOptionMandatory(isNew))
      .option('--audience <audience>', 'the aud claim that its tokens must have, or "" for any')
      .addOption(new Option('--active <yes|no>', 'whether its tokens are accepted').choices(['yes', 'no']));
  const showOne = (provider: IdentityProvider) => printProviders([provider]);

  sub(providers, 'list', 'list them').action((options: Options) =>
    call<{ identityProviders: IdentityProvider[] }>(options, (all) => printProviders(all.identityProviders), PROVIDERS),
  );
  withFields(sub(providers, 'create <id>', 'add one'), true).action((id: string, options: Options) =>
    call(options, showOne, PROVIDERS, { body: { id, ...fieldsOf(options) } }),
  );
  withFields(sub(providers, 'update <id>', 'change the given fields'), false).action((id: string, options: Options) =>
    call(options, showOne, providerPath(id), { method: 'PATCH', body: fieldsOf(options) }),
  );
  sub(providers, 'delete <id>', 'delete one').action((id: string, options: Options) =>
    call(options, () => print(`Deleted ${id}.`), providerPath(id), { method: 'DELETE' }),
  );
  return providers;
}

export function ledgerCommand(): Command {
  const ledger = new Command('ledger').description("as the admin: manage one network's participant");
  sub(ledger, 'upload <dar...>', 'upload DARs, in this order').action(
    async (files: string[], options: ServerOptions) => {
      for (const file of files) {
        const body = await readFile(file).catch((error) => {
          throw new CantonA2AError('invalid', `Cannot read ${file}: ${messageOf(error)}`);
        });
        const show = ({ sha256 }: { sha256: string }) => print(`Uploaded ${file} (SHA-256 ${sha256}).`);
        await call(options, show, `${BASE}/dars`, { body });
      }
    },
  );
  return ledger.addCommand(partiesCommand()).addCommand(rightsCommand()).addCommand(providersCommand());
}

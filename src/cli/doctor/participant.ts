/** One network's participant, from the connection up. A check that needs one which failed is skipped. */
import pLimit from 'p-limit';
import { LedgerError } from '../../ledger/errors.js';
import { createInspector, type Inspector } from '../../ledger/json-api/inspector.js';
import type { Ledger } from '../../ledger/ledger.js';
import { messageOf } from '../../util/errors.js';
import type { TokenSource } from '../../util/tokens.js';
import type { Config, Login } from '../config.js';
import { type Cleanup, connectLedger } from '../resources.js';
import { ledgerReachOf } from '../secrets.js';
import { type Finding, fail, failWith, type InTime, ok, skipped, type Verdict, warn } from './findings.js';
import { checkPackage, packagesOf, type Sample } from './packages.js';
import { checkNeed, mayRead, type Need, type User } from './rights.js';
import { checkToken, claimsOf } from './token.js';

/** The first with all the routes that the driver and these checks use. */
const OLDEST = { major: 3, minor: 4 };
const PARTIES_AT_ONCE = 8;
const CHECK_URL =
  "Check that ledger.url is the participant's JSON Ledger API (http-ledger-api, not the gRPC port), and that it is up.";

interface Visit {
  config: Config;
  needs: Need[];
  inTime: InTime;
  cleanup: Cleanup;
}

/** The participant, as one login sees it. JSON API v1 has no `inspector`. */
interface Session {
  ledger: Ledger;
  inspector?: Inspector;
  tokens?: TokenSource;
}

function openSession({ config, cleanup }: Visit, { token, oauth }: Login): Session {
  const settings = { ...config.ledger, token, oauth, admin: undefined };
  const reach = ledgerReachOf(settings);
  const ledger = connectLedger({ ...config, ledger: settings });
  const inspector = settings.api === 'v1' ? undefined : createInspector(reach);
  cleanup.add(() => Promise.all([ledger.close(), inspector?.close()]));
  return { ledger, inspector, tokens: reach.tokens };
}

async function userOf({ ledger, inspector, tokens }: Session): Promise<User | undefined> {
  if (!tokens) return undefined;
  const id = inspector ? await inspector.userId() : String(claimsOf(await tokens.get())?.sub);
  return { id, rights: await ledger.admin.rights(id) };
}

function checkVersion(version = 'none'): Verdict {
  const [, major, minor] = /^(\d+)\.(\d+)/.exec(version)?.map(Number) ?? [];
  if (major === undefined || minor === undefined) return ok(`It gives its version as: ${version}`);
  if (major > OLDEST.major || (major === OLDEST.major && minor >= OLDEST.minor)) return ok(`Canton ${version}.`);
  return fail(`Canton ${version} is too old for JSON API v2 as it is used here.`, 'Set ledger.api: v1, or upgrade.');
}

async function checkConnection({ config, inTime, cleanup }: Visit): Promise<Finding[]> {
  const { url, tls } = ledgerReachOf(config.ledger);
  const inspector = createInspector({ url, tls });
  cleanup.add(inspector.close);
  const connected = { check: 'connection', ...ok(`${url} answers.`) };
  const isV1 = config.ledger.api === 'v1';
  try {
    const verdict = checkVersion(await inTime(inspector.version));
    return isV1 ? [connected] : [connected, { check: 'version', ...verdict }];
  } catch (error) {
    const status = /^The ledger answered HTTP (\d+)/.exec(messageOf(error))?.[1];
    if (isV1 && status === '404') return [connected];
    if (error instanceof LedgerError && error.kind === 'unauthorized') {
      return [connected, { check: 'version', ...skipped('Something before the participant wants a token for it.') }];
    }
    const fix =
      status === '404'
        ? `${CHECK_URL} It must not end in /v2. For Canton 3.3 and earlier, set ledger.api: v1.`
        : CHECK_URL;
    return [{ check: 'connection', ...fail(`${url}: ${messageOf(error)}`, fix) }];
  }
}

async function checkAdmin(visit: Visit, login: Login): Promise<Verdict> {
  const session = openSession(visit, login);
  const { inTime } = visit;
  const verdict = await checkToken({
    login,
    setting: 'ledger.admin',
    tokens: session.tokens,
    // JSON API v1 opens no stream for a user who has no party.
    use: session.inspector ? session.ledger.end : () => userOf(session),
    inTime,
  });
  // Only `expose` and the `ledger` commands need it.
  if (verdict.status === 'fail') return { ...verdict, status: 'warn' };
  const user = await inTime(() => userOf(session));
  if (!user || user.rights.some(({ kind }) => /^(Participant|IdentityProvider)Admin$/.test(kind))) return verdict;
  return warn(
    `The user "${user.id}" may not allocate parties or grant rights.`,
    'Give ledger.admin a user with the right ParticipantAdmin.',
  );
}

function checkRights({ needs, inTime }: Visit, { inspector }: Session, user?: User): Promise<Finding[]> {
  return pLimit(PARTIES_AT_ONCE).map(needs, async (need) => {
    const hosts = inspector && (() => inTime(() => inspector.synchronizers(need.party)));
    const verdict = await checkNeed(need, user, hosts).catch(failWith(CHECK_URL));
    const isExcused = need.isDoubtful && verdict.status === 'fail';
    const excuse = {
      status: 'warn',
      message: `${verdict.message} That is right if it is another network's party.`,
    } as const;
    return { check: 'rights', subject: need.party, ...verdict, ...(isExcused && excuse) };
  });
}

/** Opens a stream of no updates. Resolves to whether the participant has the package. */
async function hasPackage(ledger: Ledger, party: string, sample: Sample, signal: AbortSignal): Promise<boolean> {
  const end = await ledger.end();
  try {
    for await (const _run of ledger.updates({ party, ...sample }, { after: end, until: end }, signal)) break;
    return true;
  } catch (error) {
    if (error instanceof LedgerError && error.ledgerCode === 'PACKAGE_NAMES_NOT_FOUND') return false;
    throw error;
  }
}

async function* checkTopology(
  visit: Visit,
  session: Session,
  inspector: Inspector,
  user?: User,
): AsyncGenerator<Finding> {
  const { config, needs, inTime } = visit;
  const synchronizers = await inTime(() => inspector.synchronizers());
  if (synchronizers.length === 0) {
    const verdict = fail('The participant is connected to none.', "Have the participant's administrator reconnect it.");
    return yield { check: 'synchronizers', ...verdict };
  }
  yield {
    check: 'synchronizers',
    ...ok(`Connected to ${synchronizers.map((each) => each.synchronizerAlias).join(', ')}.`),
  };
  yield* await checkRights(visit, session, user);

  const packages = packagesOf(config);
  const reader = needs.find(({ party }) => !user || mayRead(user, party))?.party;
  const probe = async (sample?: Sample) =>
    reader && sample ? inTime((signal) => hasPackage(session.ledger, reader, sample, signal)) : undefined;
  const streams = await probe([...packages.values()][0]).then(
    (answer) =>
      answer === undefined ? skipped('The user may read as no configured party.') : ok('A websocket opens.'),
    failWith('Let any proxy before the participant pass websockets, with the Sec-WebSocket-Protocol header.'),
  );
  yield { check: 'streams', ...streams };

  const vettings = await inTime(() => inspector.vettings([...packages.keys()]));
  for (const [name, sample] of packages) {
    const isUploaded = async () => (streams.status === 'ok' ? probe(sample) : undefined);
    yield { check: 'package', subject: name, ...(await checkPackage(name, { vettings, synchronizers, isUploaded })) };
  }
}

export async function* checkParticipant(visit: Visit): AsyncGenerator<Finding> {
  const { config, inTime } = visit;
  const rest = (after: string) => ({
    check: 'ledger',
    ...skipped(`Rights and packages are checked once the ${after} works.`),
  });
  const connection = await checkConnection(visit);
  yield* connection;
  if (connection.some(({ status }) => status === 'fail')) return yield rest('connection');

  try {
    const session = openSession(visit, config.ledger);
    const { ledger, inspector, tokens } = session;
    const token = await checkToken({ login: config.ledger, setting: 'ledger', tokens, use: ledger.end, inTime });
    yield { check: 'token', ...token };
    if (token.status === 'fail') return yield rest('token');
    const { admin } = config.ledger;
    if (admin?.token || admin?.oauth) yield { check: 'admin token', ...(await checkAdmin(visit, admin)) };

    const user = await inTime(() => userOf(session));
    if (inspector) return yield* checkTopology(visit, session, inspector, user);
    yield* await checkRights(visit, session, user);
    const unknown =
      "JSON API v1 does not tell the version, the synchronizers, who hosts a party, or a package's id by name and its vetting.";
    yield { check: 'ledger', ...skipped(`${unknown} Check those in the participant's console.`) };
  } catch (error) {
    const isOpen = error instanceof LedgerError && error.ledgerCode === 'INVALID_TOKEN';
    const fix = isOpen ? 'If the participant has no authentication, remove ledger.token and ledger.oauth.' : CHECK_URL;
    yield { check: 'ledger', ...fail(messageOf(error), fix) };
  }
}

/** Party and user management. */
import { randomUUID } from 'node:crypto';
import { excerpt, type JsonObject } from '../../../util/json.js';
import type { Directory, Right, User } from '../directory.js';
import { ApiError, invalidArgument, invalidField, unsupported } from '../errors.js';
import { caseOf, objectAt, objectsAt, required, stringAt } from './body.js';
import type { Call, Routes } from './call.js';

const PARTY_PAGE_SIZE = 10_000;
const PARTY_HINT = /^(?!.*::)[\w :-]{1,185}$/;
const USER_ID = /^[\w@^$.!`\-#+'~|:()]{1,128}$/;
const RIGHTS = [
  'CanActAs',
  'CanReadAs',
  'CanExecuteAs',
  'CanReadAsAnyParty',
  'CanExecuteAsAnyParty',
  'ParticipantAdmin',
  'IdentityProviderAdmin',
];

const showParty = (directory: Directory, party: string) => ({
  party,
  isLocal: true,
  localMetadata: { resourceVersion: '0', annotations: directory.annotationsOf(party) },
  identityProviderId: '',
});

const showUser = (user: User) => ({
  primaryParty: '',
  isDeactivated: false,
  identityProviderId: '',
  primaryPartyAuthentication: false,
  ...user,
  metadata: { annotations: {}, ...objectAt(user, 'metadata'), resourceVersion: '0' },
});

const showRight = ({ kind, party }: Right) => ({ kind: { [kind]: { value: party ? { party } : {} } } });

const readRights = (body: JsonObject): Right[] =>
  (objectsAt(body, 'rights') ?? []).map((right) => {
    const [kind, wrapper] = caseOf(required(objectAt, right, 'kind'), RIGHTS);
    return {
      kind,
      party: kind.endsWith('As') ? required(stringAt, required(objectAt, wrapper, 'value'), 'party') : '',
    };
  });

/** Users may look at themselves. */
function userNamed({ directory, caller }: Call, id: string): User {
  if (id !== caller.userId) caller.mustAdminister();
  const user = directory.findUser(id);
  if (!user) throw new ApiError('missing', 'USER_NOT_FOUND', `getting user failed for unknown user "${excerpt(id)}"`);
  return user;
}

function changeRights(call: Call, change: 'addRight' | 'removeRight') {
  const { database, directory, caller, body } = call;
  caller.mustAdminister();
  if (stringAt(body, 'identityProviderId')) throw unsupported('identity providers');
  const { id } = userNamed(call, call.id);
  const rights = readRights(body);
  return database.write(() => rights.filter((right) => directory[change](id, right)).map(showRight));
}

export const adminRoutes: Routes = {
  'GET /v2/parties/participant-id': ({ directory }) => ({ participantId: directory.participantId }),

  'GET /v2/parties'({ directory, caller, query }) {
    caller.mustAdminister();
    const size = Math.max(0, Math.trunc(Number(query.get('pageSize')))) || PARTY_PAGE_SIZE;
    const parties = directory.parties(query.get('pageToken') ?? '', Math.min(size, PARTY_PAGE_SIZE));
    const nextPageToken = parties.length === size ? parties.at(-1) : '';
    return { partyDetails: parties.map((party) => showParty(directory, party)), nextPageToken };
  },

  'GET /v2/parties/*'({ directory, caller, id }) {
    caller.mustAdminister();
    return { partyDetails: directory.hasParty(id) ? [showParty(directory, id)] : [] };
  },

  'POST /v2/parties'(call) {
    const { database, directory, caller, body } = call;
    caller.mustAdminister();
    if (stringAt(body, 'identityProviderId')) throw unsupported('identity providers');
    const hint = stringAt(body, 'partyIdHint') || `party-${randomUUID()}`;
    if (!PARTY_HINT.test(hint)) throw invalidArgument(`a party hint must match ${PARTY_HINT.source}`);
    const annotations = objectAt(objectAt(body, 'localMetadata') ?? {}, 'annotations') ?? {};
    const userId = stringAt(body, 'userId');
    const party = directory.partyOf(hint);
    return database.write(() => {
      if (!directory.addParty(party, annotations)) {
        throw invalidArgument(`Party already exists: party ${party} is already allocated on this node`);
      }
      if (userId) directory.addRight(userNamed(call, userId).id, { kind: 'CanActAs', party });
      return { partyDetails: showParty(directory, party) };
    });
  },

  'POST /v2/users'({ database, directory, caller, body }) {
    caller.mustAdminister();
    const given = required(objectAt, body, 'user');
    const user = { ...given, id: required(stringAt, given, 'id') };
    if (!USER_ID.test(user.id)) throw invalidField('id', `a user id must match ${USER_ID.source}`);
    const rights = readRights(body);
    return database.write(() => {
      if (!directory.addUser(user)) {
        throw new ApiError(
          'exists',
          'USER_ALREADY_EXISTS',
          `creating user failed, as user "${user.id}" already exists`,
        );
      }
      for (const right of rights) directory.addRight(user.id, right);
      return { user: showUser(user) };
    });
  },

  'GET /v2/authenticated-user'(call) {
    if (!call.caller.userId)
      throw invalidArgument('requests with an empty user-id are only supported if there is an authenticated user');
    return { user: showUser(userNamed(call, call.caller.userId)) };
  },

  'GET /v2/users/*': (call) => ({ user: showUser(userNamed(call, call.id)) }),

  'GET /v2/users/*/rights': (call) => ({ rights: call.directory.rightsOf(userNamed(call, call.id).id).map(showRight) }),

  'POST /v2/users/*/rights': async (call) => ({ newlyGrantedRights: await changeRights(call, 'addRight') }),

  'PATCH /v2/users/*/rights': async (call) => ({ newlyRevokedRights: await changeRights(call, 'removeRight') }),
};

/** The one synchronizer, and the model's packages, which are always vetted on it. */
import { packageIdOf } from '../daml/definitions.js';
import { interfaces, templates } from '../model/catalog.js';
import { objectAt, stringsAt } from './body.js';
import type { Routes } from './call.js';

const PACKAGES = [...new Set([...templates, ...interfaces].map(({ packageName }) => packageName))]
  .sort()
  .map((packageName) => ({ packageId: packageIdOf(packageName), packageName, packageVersion: '1.0.0' }));

export const topologyRoutes: Routes = {
  'GET /v2/state/connected-synchronizers'({ directory, caller, query }) {
    const party = query.get('party');
    if (party) caller.mustReadAs(party);
    const synchronizer = {
      synchronizerAlias: 'embedded',
      synchronizerId: directory.synchronizerId,
      permission: `PARTICIPANT_PERMISSION_${party ? 'SUBMISSION' : 'UNSPECIFIED'}`,
    };
    return { connectedSynchronizers: party && !directory.hasParty(party) ? [] : [synchronizer] };
  },

  'POST /v2/package-vetting/list'({ directory: { participantId, synchronizerId }, body }) {
    const listIn = (filter: string, field: string) => stringsAt(objectAt(body, filter) ?? {}, field) ?? [];
    const ids = listIn('packageMetadataFilter', 'packageIds');
    const prefixes = listIn('packageMetadataFilter', 'packageNamePrefixes');
    const packages = PACKAGES.filter(
      ({ packageId, packageName }) =>
        ids.length + prefixes.length === 0 ||
        ids.includes(packageId) ||
        prefixes.some((prefix) => packageName.startsWith(prefix)),
    );
    const admits = (field: string, id: string) => {
      const wanted = listIn('topologyStateFilter', field);
      return wanted.length === 0 || wanted.includes(id);
    };
    const isListed =
      packages.length > 0 && admits('participantIds', participantId) && admits('synchronizerIds', synchronizerId);
    const vetted = { packages, participantId, synchronizerId, topologySerial: 1 };
    return { vettedPackages: isListed ? [vetted] : [], nextPageToken: '' };
  },
};

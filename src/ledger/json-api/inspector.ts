/** What a participant tells any of its users about itself, on the JSON Ledger API v2. It only reads. */
import { createClient, type JsonApiOptions } from './client.js';

export interface Synchronizer {
  synchronizerAlias: string;
  synchronizerId: string;
  /** Of the party that was asked about, such as `PARTICIPANT_PERMISSION_SUBMISSION`. */
  permission?: string;
}

export interface Vetting {
  synchronizerId: string;
  packageId: string;
  packageName?: string;
  packageVersion?: string;
  validFromInclusive?: string | null;
  validUntilExclusive?: string | null;
}

interface VettingPage {
  vettedPackages?: { synchronizerId: string; packages: Omit<Vetting, 'synchronizerId'>[] }[];
  nextPageToken?: string;
}

export type Inspector = ReturnType<typeof createInspector>;

export function createInspector(options: JsonApiOptions) {
  const { call, close } = createClient(options);
  return {
    /** It needs no token. */
    version: async () => (await call<{ version?: string }>('/v2/version')).version,

    userId: async () => (await call<{ user: { id: string } }>('/v2/authenticated-user')).user.id,

    /** Those that the participant is connected to, or those on which it hosts the party. */
    async synchronizers(party?: string): Promise<Synchronizer[]> {
      const path = `/v2/state/connected-synchronizers${party ? `?${new URLSearchParams({ party })}` : ''}`;
      return (await call<{ connectedSynchronizers?: Synchronizer[] }>(path)).connectedSynchronizers ?? [];
    },

    /** What this participant has vetted of the packages whose names start with one of these. */
    async vettings(packageNamePrefixes: string[]): Promise<Vetting[]> {
      const { participantId } = await call<{ participantId: string }>('/v2/parties/participant-id');
      const filters = {
        packageMetadataFilter: { packageNamePrefixes },
        topologyStateFilter: { participantIds: [participantId] },
      };
      const found: Vetting[] = [];
      let pageToken: string | undefined;
      do {
        const page = await call<VettingPage>('/v2/package-vetting/list', { body: { ...filters, pageToken } });
        for (const { synchronizerId, packages } of page.vettedPackages ?? []) {
          found.push(...packages.map((each) => ({ ...each, synchronizerId })));
        }
        pageToken = page.nextPageToken;
      } while (pageToken);
      return found;
    },

    close,
  };
}

/** The Daml packages that a configuration needs, and whether the participant has vetted them. */

import type { Manifest } from '../../bridge/capabilities.js';
import { FeeTypes } from '../../bridge/fees/terms.js';
import { Types } from '../../bridge/model.js';
import type { Synchronizer, Vetting } from '../../ledger/json-api/inspector.js';
import type { Query, TypeId } from '../../ledger/ledger.js';
import type { Config } from '../config.js';
import { readDataFile } from '../files.js';
import { fail, ok, type Verdict, warn } from './findings.js';

/** A query of this fails where the package is not uploaded. */
export type Sample = Pick<Query, 'interfaces' | 'templates'>;

/** By package name. */
export function packagesOf({ capabilities, gateway, worker }: Config): Map<string, Sample> {
  const hasFees = gateway?.fees || worker?.fees;
  const imported = capabilities
    .map((path) => readDataFile(path) as Manifest)
    .flatMap(({ role, request, record }) => [role, request.template, record.template]);
  const templates = [Types.dispute, Types.agentRole, ...imported, ...(hasFees ? [FeeTypes.desk] : [])];
  const interfaces = [Types.role, ...(hasFees ? [FeeTypes.allocation, FeeTypes.holding] : [])];
  const entry = (type: TypeId, kind: keyof Sample): [string, Sample] => [
    type.replace(/:.*/, ''),
    { interfaces: [], templates: [], [kind]: [type] },
  ];
  return new Map([
    ...interfaces.map((type) => entry(type, 'interfaces')),
    ...templates.map((type) => entry(type, 'templates')),
  ]);
}

const isInForce = ({ validFromInclusive: from, validUntilExclusive: until }: Vetting) =>
  !(from && Date.parse(from) > Date.now()) && !(until && Date.parse(until) <= Date.now());

const UPLOAD =
  'Upload the same DAR that the other institutions have, which vets it too: canton-a2a ledger upload FILE.dar';
const vet = (name: string) =>
  `Have the participant's administrator vet ${name} on the synchronizer, with POST /v2/package-vetting/update.`;

interface PackageFacts {
  vettings: Vetting[];
  synchronizers: Synchronizer[];
  /** Undefined where that cannot be found out. */
  isUploaded(): Promise<boolean | undefined>;
}

export async function checkPackage(
  name: string,
  { vettings, synchronizers, isUploaded }: PackageFacts,
): Promise<Verdict> {
  const known = vettings.filter(({ packageName }) => packageName === name);
  const current = known.filter(isInForce);
  const lacking = synchronizers.filter(
    (each) => !current.some(({ synchronizerId }) => synchronizerId === each.synchronizerId),
  );
  if (lacking.length === synchronizers.length) {
    if (known.length > current.length) return fail('Its vetting has ended, or has not begun.', vet(name));
    const uploaded = current.length > 0 || (await isUploaded());
    if (uploaded === undefined) return fail('It is not vetted, or not uploaded.', UPLOAD);
    return uploaded ? fail('It is uploaded, but not vetted.', vet(name)) : fail('It is not uploaded.', UPLOAD);
  }
  const ids = new Set(current.map(({ packageVersion, packageId }) => `${packageVersion} (${packageId})`));
  const vetted = `Vetted: ${[...ids].join(', ')}.`;
  if (lacking.length > 0) {
    const aliases = lacking.map(({ synchronizerAlias }) => synchronizerAlias).join(', ');
    return warn(`${vetted} But not on ${aliases}, so no task can run there.`, vet(name));
  }
  const ends = current.map(({ validUntilExclusive }) => validUntilExclusive);
  return ends.every(Boolean) ? warn(`${vetted} That ends at ${ends.sort().at(-1)}.`, vet(name)) : ok(vetted);
}

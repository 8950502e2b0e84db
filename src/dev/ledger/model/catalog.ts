import { excerpt } from '../../../util/json.js';
import type { Interface, Template } from '../daml/definitions.js';
import { ApiError, invalidArgument } from '../errors.js';
import { capabilities, Delivery, RequestNote } from './capabilities.js';
import { DisputeRecord } from './interfaces.js';
import { AgentRole, PublicListing, Quota } from './role.js';

export const templates: Template[] = [
  ...[AgentRole, Quota, PublicListing, RequestNote, Delivery, DisputeRecord],
  ...capabilities.flatMap(({ request, record }) => [request, record]),
];
export const interfaces: Interface[] = [
  ...new Set(templates.flatMap(({ instances }) => instances.map((each) => each.interface))),
];

const entities = [...templates, ...interfaces];
const byName = new Map(templates.map((each) => [each.name, each]));
const byReference = new Map(
  entities.flatMap((each) => [[each.id, each] as const, [`#${each.packageName}:${each.name}`, each] as const]),
);

export const templateNamed = (name: string) => byName.get(name) as Template;

/** Finds the template or interface that a request names, by package name or by package id. */
export function entityOf(reference: string, where: 'command' | 'filter'): Template | Interface {
  const entity = byReference.get(reference);
  if (entity) return entity;
  const [pkg = '', ...path] = reference.split(':');
  const shown = excerpt(reference, 200);
  if (path.length !== 2) throw invalidArgument(`Invalid identifier format (${shown})`);
  if (![...byReference.keys()].some((known) => known.startsWith(`${pkg}:`))) {
    const cause = `The following package names do not match upgradable packages uploaded on this participant: [${excerpt(pkg.replace('#', ''))}].`;
    throw new ApiError('missing', 'PACKAGE_NAMES_NOT_FOUND', cause);
  }
  if (where === 'command')
    throw new ApiError('missing', 'TEMPLATES_OR_INTERFACES_NOT_FOUND', `Templates do not exist: [${shown}].`);
  throw new ApiError(
    'missing',
    'NO_TEMPLATES_FOR_PACKAGE_NAME_AND_QUALIFIED_NAME',
    `The following package-name/template qualified-name pairs do not reference any template-id uploaded on this participant: [${shown}].`,
  );
}

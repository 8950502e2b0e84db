/** ARD's query model (section 7.1) and its list filter (appendix A), as searches. */
import { CantonA2AError } from '../../util/errors.js';
import { excerpt } from '../../util/json.js';
import type { Order, Search } from '../search/search.js';
import type { Facet, Item } from '../search/shelf.js';
import type { Site } from '../site.js';
import { CARD_TYPE, publisherOf } from './entry.js';

export interface Query {
  text?: string;
  filter?: Record<string, string | string[]>;
}

const INDEXED = new Map<string, Facet>([
  ['tags', 'tag'],
  ['capabilities', 'skill'],
  ['metadata.owner', 'owner'],
  ['metadata.network', 'network'],
  ['metadata.feeCurrency', 'feeCurrency'],
]);

const invalid = (message: string) => new CantonA2AError('invalid', message);

/** How to read a field that can be filtered and counted. */
export function fieldOf(field: string, site: Site): (item: Item) => string[] {
  const publisher = publisherOf(site);
  const fields = new Map<string, (item: Item) => string[]>([
    ['type', () => [CARD_TYPE]],
    ['publisher', () => [publisher]],
    ['displayName', ({ name }) => [name]],
    ['version', ({ version }) => [version]],
    ['metadata.agentId', ({ entry }) => [entry.agentId]],
    ['metadata.callable', ({ callable }) => [String(callable)]],
  ]);
  for (const [name, facet] of INDEXED) fields.set(name, ({ facets }) => facets[facet]);
  const read = fields.get(field);
  if (!read) throw invalid(`The field "${excerpt(field)}" is not supported. Use: ${[...fields.keys()].join(', ')}.`);
  return read;
}

/** The text is a sentence, so one of its words is enough. */
export function searchOfQuery({ text, filter = {} }: Query, site: Site): Search {
  const facets: Search['facets'] = {};
  const conditions: ((item: Item) => boolean)[] = [];
  for (const [field, given] of Object.entries(filter)) {
    const [values, facet, read] = [[given].flat(), INDEXED.get(field), fieldOf(field, site)];
    if (facet) facets[facet] = values;
    else conditions.push((item) => read(item).some((value) => values.includes(value)));
  }
  return { text, match: 'any', facets, where: (item) => conditions.every((holds) => holds(item)) };
}

const CLAUSE = /\s*(\w+)\s*([=>])\s*(?:'([^']*)'|"([^"]*)"|([^\s'"]+))(?:\s+AND\s+(?=\S)|\s*$)/giy;

function conditionOf(field: string, operator: string, value: string, site: Site): (item: Item) => boolean {
  if (field === 'createdAfter' || field === 'updatedAfter') {
    // A time with no zone would be read in the server's own.
    const time = /^\d{4}-\d\d-\d\d(T.*(Z|[+-]\d\d:\d\d))?$/.test(value) ? Date.parse(value) : Number.NaN;
    if (Number.isNaN(time)) throw invalid(`${field} must be an ISO 8601 date, or a time with its zone.`);
    return ({ updatedAt }) => updatedAt > time;
  }
  const wanted = value.toLowerCase();
  if (operator === '=' && field === 'displayName') return ({ name }) => name.toLowerCase().includes(wanted);
  if (operator === '=' && (field === 'type' || field === 'publisherId')) {
    const fits = wanted.split(/\s*,\s*/).includes(field === 'type' ? CARD_TYPE : publisherOf(site));
    return () => fits;
  }
  throw invalid(
    `filter cannot have "${excerpt(field)} ${operator}". ` +
      'Use displayName, type or publisherId with =, and createdAfter or updatedAfter with >.',
  );
}

export function searchOfFilter(filter: string, site: Site): Search {
  const clauses = [...filter.matchAll(CLAUSE)];
  if (clauses.map(([text]) => text).join('') !== filter) {
    throw invalid("filter must be conditions joined by AND, as in: displayName = 'fx' AND updatedAfter > '2026-01-01'");
  }
  const conditions = clauses.map(([, field = '', operator = '', single, double, bare]) =>
    conditionOf(field, operator, single ?? double ?? bare ?? '', site),
  );
  return { where: (item) => conditions.every((holds) => holds(item)) };
}

/** An edit makes a new contract, so the ledger's one time serves for both creation and update. */
export function orderOf(orderBy: string): Order {
  const [known, name, direction] =
    /^\s*(?:(name|displayName)|(?:created|updated)_?at)(?:\s+(asc|desc))?\s*$/i.exec(orderBy) ?? [];
  if (!known) throw invalid('orderBy must be displayName or updatedAt, followed by ASC or DESC if wanted.');
  return {
    keyOf: name ? (item) => item.name.toLowerCase() : (item) => item.updatedAt,
    descending: direction?.toLowerCase() === 'desc',
  };
}

/** What a card says about credentials, in the spellings of 0.2, 0.3 and 1.0. */
import { CantonA2AError } from '../../util/errors.js';
import { excerpt, isObject, type JsonObject } from '../../util/json.js';
import { type Interface, objects } from './card.js';
import type { Credentials } from './endpoint.js';

interface Scheme {
  /** Absent if the worker has no such credentials. */
  kind?: 'bearer' | 'apiKey' | 'certificate';
  label: string;
  header?: string;
}

function readScheme(value: unknown): Scheme {
  let scheme = isObject(value) ? value : {};
  // The JavaScript SDK's card route leaks its internal form.
  if (isObject(scheme.scheme) && typeof scheme.scheme.$case === 'string')
    scheme = { [scheme.scheme.$case]: scheme.scheme.value };
  const wrapper = Object.keys(scheme).find((key) => key.endsWith('SecurityScheme'));
  const fields = wrapper && isObject(scheme[wrapper]) ? scheme[wrapper] : scheme;
  const type = lower(wrapper ?? scheme.type);
  if (type.startsWith('apikey')) {
    const place = lower(fields.in ?? fields.location) || 'header';
    if (place !== 'header') return { label: `an API key in the ${excerpt(place)}` };
    return { kind: 'apiKey', label: 'an API key', header: typeof fields.name === 'string' ? fields.name : undefined };
  }
  if (/^(oauth2|openid)/.test(type) || lower(fields.scheme) === 'bearer') {
    return { kind: 'bearer', label: 'a bearer token' };
  }
  if (type.startsWith('http')) return { label: `HTTP ${excerpt(lower(fields.scheme))} authentication` };
  if (/^(mtls|mutualtls)/.test(type)) return { kind: 'certificate', label: 'mutual TLS' };
  return { label: 'a scheme that it does not describe' };
}

const lower = (value: unknown) => (typeof value === 'string' ? value.toLowerCase() : '');

const schemesOf = (card: JsonObject) => (isObject(card.securitySchemes) ? card.securitySchemes : {});

/** Any one of the lists will do, with every scheme in it. */
const requirementsOf = (card: JsonObject): Scheme[][] =>
  objects(card.securityRequirements ?? card.security).map((requirement) =>
    Object.keys(isObject(requirement.schemes) ? requirement.schemes : requirement).map((name) =>
      readScheme(schemesOf(card)[name]),
    ),
  );

/** The credentials to send to an interface, if it may have any. */
export function credentialsFor(card: JsonObject, { trust }: Interface, given?: Credentials): Credentials | undefined {
  if (trust !== 'own') return undefined;
  if (!given || 'bearer' in given || given.header) return given;
  const schemes = [...requirementsOf(card).flat(), ...Object.values(schemesOf(card)).map(readScheme)];
  return { ...given, header: schemes.find((scheme) => scheme.header)?.header };
}

export function assertCredentialsFit(
  card: JsonObject,
  { url, trust }: Interface,
  given: Credentials | undefined,
  hasCertificate: boolean,
): void {
  const requirements = requirementsOf(card);
  const metBy = (...kinds: unknown[]) =>
    requirements.some((all) => all.every(({ kind }) => kind && kinds.includes(kind)));
  const kind = given && ('bearer' in given ? 'bearer' : 'apiKey');
  if (requirements.length === 0 || (trust === 'own' ? metBy(kind, hasCertificate && 'certificate') : metBy())) return;
  const wanted = [...new Set(requirements.map((all) => all.map(({ label }) => label).join(' and ')))].join(', or ');
  const remedy =
    !metBy('bearer', 'certificate') && !metBy('apiKey', 'certificate')
      ? 'The worker can send one bearer token, or one API key in a header, and a client certificate.'
      : trust === 'own'
        ? `Configure that as the agent's credentials${wanted.includes('TLS') ? ', with tls.cert and tls.key' : ''}.`
        : `Credentials go only to configured origins, and its interface is at ${url.origin}. ` +
          "Add that to the agent's origins if you trust it.";
  throw new CantonA2AError('invalid', `The agent's card requires ${excerpt(wanted, 300)}. ${remedy}`);
}

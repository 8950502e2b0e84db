/** What an owner may change about an agent, and the role that results. */
import { CantonA2AError } from '../../util/errors.js';
import type { Capabilities } from '../capabilities.js';
import { INSTRUMENT_META } from '../fees/terms.js';
import { EXCHANGE, MANDATE_META, type Offer, type Profile, type Terms, Types } from '../model.js';
import { toDecimal } from '../values.js';

/** What is left out stays as it is. Null removes. */
export interface Revision {
  endpoint?: string;
  profile?: Profile;
  capabilities?: string[];
  maxRequestsPerDay?: string;
  cap?: { amount: string; currency: string } | null;
  fee?: { amount: string; currency: string };
  /** The token that the fee is paid in, as `ADMIN/ID`. Without one, the fee is only owed. */
  instrument?: string | null;
  latencyTargetMs?: string | null;
  /** Gateways then refuse a message to the agent that has no AP2 mandate. */
  requireMandate?: boolean;
  addConsumers?: string[];
  removeConsumers?: string[];
  addAuditors?: string[];
  removeAuditors?: string[];
  listing?: { registries: string[]; access: string } | null;
  /** Changes only this consumer's role. */
  only?: string;
}

export interface Settings {
  endpoint: string;
  terms: Terms;
  offer: Offer;
  auditObservers: string[];
}

export const NEW_AGENT: Settings = {
  endpoint: '',
  terms: { maxRequestsPerDay: '10000', maxAmountPerRequest: null, feeCurrency: 'USD', feePerRequest: '0.0' },
  offer: {
    profile: { name: '', description: '', version: '', inputModes: [], outputModes: [], skills: [] },
    capabilities: [EXCHANGE],
    meta: {},
  },
  auditObservers: [],
};

const invalid = (message: string) => new CantonA2AError('invalid', message);

/** In one spelling, so that equal settings compare equal and cost no transaction. */
export function revised(before: Settings, change: Revision, capabilities: Capabilities): Settings {
  const { terms, offer } = before;
  const { fee, latencyTargetMs = offer.latencyTargetMs ?? null } = change;
  const capAmount = change.cap === undefined ? terms.maxAmountPerRequest : change.cap?.amount;
  const offered = [...new Set(change.capabilities ?? offer.capabilities)];
  const stray = change.capabilities?.find((id) => capabilities.get(id)?.manifest.role !== Types.agentRole);
  if (stray) throw invalid(`"${stray}" is not a built-in capability. An imported one has a role template of its own.`);
  if (capAmount != null && offered.includes(EXCHANGE)) {
    throw invalid(
      'The ledger cannot read an amount out of free text, so an agent with a cap needs a typed capability.',
    );
  }
  const { [MANDATE_META]: wasRequired, [INSTRUMENT_META]: oldInstrument, ...meta } = offer.meta;
  const { requireMandate = wasRequired, instrument = oldInstrument } = change;
  const profile = change.profile ?? offer.profile;
  const skills = offered.includes(EXCHANGE) ? profile.skills : [];
  const auditors = new Set([...before.auditObservers, ...(change.addAuditors ?? [])]);
  return {
    endpoint: change.endpoint ?? before.endpoint,
    terms: {
      maxRequestsPerDay: change.maxRequestsPerDay ?? terms.maxRequestsPerDay,
      maxAmountPerRequest: capAmount == null ? null : toDecimal(capAmount, 'The cap'),
      feeCurrency: fee?.currency ?? terms.feeCurrency,
      feePerRequest: toDecimal(fee?.amount ?? terms.feePerRequest, 'The fee'),
    },
    offer: {
      profile: { ...profile, skills: skills.map((skill) => ({ ...skill, inputSchema: skill.inputSchema ?? null })) },
      capabilities: offered,
      capCurrency: (change.cap === undefined ? offer.capCurrency : change.cap?.currency) ?? null,
      latencyTargetMs,
      meta: {
        ...meta,
        ...(requireMandate && { [MANDATE_META]: 'required' }),
        ...(instrument && { [INSTRUMENT_META]: instrument }),
      },
    },
    auditObservers: [...auditors].filter((party) => !change.removeAuditors?.includes(party)),
  };
}

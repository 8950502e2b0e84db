/** What one network's gateway needs to pay fees, and its worker to be paid. */
import type { PayableToken } from '../../bridge/fees/price.js';
import { type Instrument, nameOf } from '../../bridge/fees/terms.js';
import type { FeeOptions } from '../../bridge/fees/token.js';
import type { GatewayOptions } from '../../bridge/gateway/gateway.js';
import { createTokenRegistry } from '../../fees/token-registry.js';
import { CantonA2AError } from '../../util/errors.js';
import { schemaCheck } from '../../util/schemas.js';
import type { Login, WorkerConfig } from '../config.js';
import { tokensOf } from '../secrets.js';
import type { Host } from './role.js';

type InstrumentSettings = Instrument & Login & { registryUrl: string };
type Settings<More = unknown> = { instruments: (InstrumentSettings & More)[]; retrySeconds: number };
type GatewaySettings = Settings<Omit<PayableToken, 'registry'>> & { settleSeconds: number };

const checkGateway = schemaCheck<GatewaySettings>('fees.schema.json', 'gateway');
const checkWorker = schemaCheck<Settings>('fees.schema.json', 'worker');

function connect<Given extends InstrumentSettings>(instruments: Given[], setting: string) {
  const twice = instruments.map(nameOf).find((name, index, names) => names.indexOf(name) < index);
  if (twice) throw new CantonA2AError('invalid', `${setting}.instruments names ${twice} twice. Keep one.`);
  return instruments.map(({ registryUrl: url, token, oauth, ...instrument }, index) => {
    const tokens = tokensOf({ token, oauth }, `${setting}.instruments.${index}`);
    return { ...instrument, registry: createTokenRegistry({ url, tokens }) };
  });
}

export function feeOptionsOf({ config }: Pick<Host, 'config'>): Partial<GatewayOptions> {
  if (!config.gateway?.fees) return {};
  const { instruments, ...limits } = checkGateway(config.gateway.fees, 'gateway.fees');
  return { fees: { ...limits, tokens: connect(instruments, 'gateway.fees') } };
}

export const workerFeeSettings = ({ fees }: WorkerConfig): Settings | undefined =>
  fees && checkWorker(fees, 'worker.fees');

export function workerFeesOf(worker: WorkerConfig): FeeOptions | undefined {
  const settings = workerFeeSettings(worker);
  return settings && { retrySeconds: settings.retrySeconds, tokens: connect(settings.instruments, 'worker.fees') };
}

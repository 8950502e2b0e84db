/** What one network's gateway needs to pay fees. */
import type { GatewayOptions } from '../../bridge/gateway/gateway.js';
import type { Host } from './role.js';

export function feeOptionsOf(_host: Host): Partial<GatewayOptions> {
  return {};
}

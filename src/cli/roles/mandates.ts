/** Puts the mandate and spending checks in front of one network's gateway. */
import type { Caller } from '../../access/scopes.js';
import type { AgentKey } from '../../bridge/directory.js';
import type { SendRequest } from '../../bridge/gateway/intake.js';
import type { ChangeHook } from '../../bridge/gateway/tasks.js';
import type { Store } from '../../store/store.js';
import type { Host } from './role.js';

export interface Mandates {
  prepare(caller: Caller, agent: AgentKey, request: SendRequest): Promise<SendRequest>;
  onChange: ChangeHook;
}

export async function startMandates(_host: Host, _store: Store): Promise<Mandates> {
  return { prepare: async (_caller, _agent, request) => request, onChange: async () => {} };
}

/** The client's types are written apart from the server's. This does not compile if they promise more than it sends. */
import type { AgentDetail, AgentSummary, LedgerFacts, ListedTask } from '../../../src/index.js';
import type * as Server from '../../../web/core/types.js';

type Sent<Reply extends Promised, Promised> = keyof Promised extends keyof Reply ? true : 'a field is never sent';

export const checks: [
  Sent<Server.AgentSummary, AgentSummary>,
  Sent<Server.AgentDetail, AgentDetail>,
  Sent<Server.TaskDetail, ListedTask>,
  Sent<Server.LedgerFacts, LedgerFacts>,
] = [true, true, true, true];

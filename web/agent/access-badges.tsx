import type { AgentSummary } from '../core/types.js';
import { Badge } from '../ui/layout.js';

export const AccessBadges = ({ agent }: { agent: AgentSummary }) => (
  <>
    {agent.access.granted && <Badge tone="good">You have a role</Badge>}
    <Badge>{agent.public ? 'Public' : 'Private'}</Badge>
    {!agent.callable && <Badge tone="warn">Not callable</Badge>}
  </>
);

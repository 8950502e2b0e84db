import { AccessBadges } from '../agent/access-badges.js';
import { capOf, feeOf } from '../core/format.js';
import { agentLink } from '../core/route.js';
import type { AgentSummary } from '../core/types.js';
import { Fact, Party, Tags } from '../ui/layout.js';

const TAGS_SHOWN = 6;

export const AgentRow = ({ agent }: { agent: AgentSummary }) => (
  <li class="agent-row">
    <div class="stack tight">
      <div class="row">
        <h2>
          <a href={agentLink(agent)}>{agent.name}</a>
        </h2>
        <AccessBadges agent={agent} />
      </div>
      <p class="clamped">{agent.description}</p>
      <div class="row muted">
        <Party id={agent.owner} />
        <Tags tags={agent.tags.slice(0, TAGS_SHOWN)} />
      </div>
    </div>
    <dl>
      <Fact name="Fee per request">{feeOf(agent.terms)}</Fact>
      <Fact name="Cap per request">{capOf(agent.terms)}</Fact>
    </dl>
  </li>
);

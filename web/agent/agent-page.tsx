import { agentPath } from '../../src/bridge/agent-path.js';
import { linkTo } from '../core/route.js';
import { settings, useSession } from '../core/session.js';
import type { AgentDetail, AgentKey } from '../core/types.js';
import { useLoad } from '../core/use-load.js';
import { Party } from '../ui/layout.js';
import { Failure, Loading } from '../ui/states.js';
import { Title } from '../ui/title.js';
import { AccessBadges } from './access-badges.js';
import { Calling } from './calling.js';
import { Provenance } from './provenance.js';
import { Skills } from './skills.js';
import { Terms } from './terms.js';
import { TrackRecordPanel } from './track-record.js';

export function AgentPage({ owner, agentId }: AgentKey) {
  const { api } = useSession();
  const path = `/v1${agentPath({ owner, agentId })}`;
  const { data: agent, error, retry } = useLoad(path, (signal) => api.call<AgentDetail>(path, { signal }));
  return (
    <>
      <div class="heading">
        <a class="back" href="#/">
          All agents
        </a>
        <div class="row">
          <Title>{agent?.name ?? 'Agent'}</Title>
          {agent && <AccessBadges agent={agent} />}
        </div>
        {agent && (
          <>
            <p class="prose">{agent.description}</p>
            <p class="row wide muted">
              <span>
                Offered by <Party id={owner} />
              </span>
              <span>Network: {agent.network}</span>
              <span>Version {agent.version}</span>
              {settings.gateway && agent.access.granted && (
                <a href={linkTo('/tasks', new URLSearchParams({ owner, agentId }))}>Your tasks with this agent</a>
              )}
            </p>
          </>
        )}
      </div>
      {error !== undefined && <Failure error={error} retry={retry} />}
      {!agent && error === undefined && <Loading what="the agent" />}
      {agent && (
        <>
          <Terms agent={agent} />
          <div class="columns">
            <div class="stack">
              <Calling agent={agent} />
            </div>
            <div class="stack">
              <TrackRecordPanel record={agent.trackRecord} targetMs={agent.terms.latencyTargetMs} />
              <Skills agent={agent} />
              <Provenance agent={agent} />
            </div>
          </div>
        </>
      )}
    </>
  );
}

import { isInterrupted } from '../../src/bridge/protocol.js';
import { isRefusal } from '../core/api.js';
import { agentLink } from '../core/route.js';
import { Badge, Panel, Party } from '../ui/layout.js';
import { Failure, Loading } from '../ui/states.js';
import { Title } from '../ui/title.js';
import { Actions } from './actions.js';
import { Answer } from './answer.js';
import { Conversation, Result } from './conversation.js';
import { RecordPanel } from './record.js';
import { factsOf, StatusBadges } from './status.js';
import { Timeline } from './timeline.js';
import { useLiveTask } from './use-live-task.js';

export function TaskPage({ id }: { id: string }) {
  const { task, error } = useLiveTask(id);
  const isCut = error !== undefined;
  const connection = !isCut ? 'Live' : isRefusal(error) ? 'Not live' : 'Reconnecting…';
  return (
    <>
      <div class="heading">
        <a class="back" href="#/tasks">
          All tasks
        </a>
        <div class="row">
          <Title>{`Task ${id.slice(0, 8)}`}</Title>
          <span class="row" role="status" aria-label="State">
            {task && <StatusBadges task={task} />}
          </span>
        </div>
        {task && (
          <div class="row spread">
            <p class="muted">
              Sent to {task.agentId ? <a href={agentLink(task)}>{task.agentId}</a> : 'an agent'} of{' '}
              <Party id={task.owner} />
            </p>
            <Actions task={task} />
          </div>
        )}
      </div>
      {isCut && (!task || isRefusal(error)) && <Failure error={error} />}
      {!task && !isRefusal(error) && <Loading what="the task" />}
      {task && factsOf(task).mayHaveRun && (
        <p class="notice warn">
          The agent may have acted before this task ended. Check with its owner before you send it again.
        </p>
      )}
      {task && (
        <div class="columns">
          <div class="stack">
            {isInterrupted(task.status.state) && <Answer task={task} />}
            <Result task={task} />
            <Conversation task={task} />
          </div>
          <div class="stack">
            <Panel
              title="Ledger timeline"
              aside={
                <span role="status">
                  <Badge tone={isCut ? 'warn' : 'good'}>{connection}</Badge>
                </span>
              }
            >
              <Timeline entries={task.timeline} />
            </Panel>
            <RecordPanel task={task} />
          </div>
        </div>
      )}
    </>
  );
}

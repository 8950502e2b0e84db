import { counted } from '../core/format.js';
import { changed, refine, taskPath } from '../core/route.js';
import { useSession } from '../core/session.js';
import type { TaskDetail } from '../core/types.js';
import { useLoad } from '../core/use-load.js';
import { Party, Time } from '../ui/layout.js';
import { Pager } from '../ui/pager.js';
import { Empty, Failure, Loading } from '../ui/states.js';
import { Title } from '../ui/title.js';
import { STATES, StatusBadges } from './status.js';

interface TaskPage {
  tasks: TaskDetail[];
  totalSize: number;
  nextPageToken: string;
}

const PAGE_SIZE = 25;
const REFRESH_MS = 3000;

export function TaskListPage({ query }: { query: URLSearchParams }) {
  const { api } = useSession();
  const path = `/v1/tasks?pageSize=${PAGE_SIZE}&${query}`;
  const { data, error, loading, retry } = useLoad(path, (signal) => api.call<TaskPage>(path, { signal }), REFRESH_MS);
  const isFiltered = changed(query).size > 0;
  return (
    <>
      <div class="heading">
        <Title>Tasks</Title>
        <p class="muted">What your party has asked of {query.get('agentId') ?? 'agents'}, newest first.</p>
      </div>
      <div class="row wide">
        <select
          class="inline"
          aria-label="State"
          value={query.get('state') ?? ''}
          onChange={(event) => refine('/tasks', { state: event.currentTarget.value })}
        >
          <option value="">Any state</option>
          {Object.entries(STATES).map(([state, [name]]) => (
            <option key={state} value={state}>
              {name}
            </option>
          ))}
        </select>
        <label class="check">
          <input
            type="checkbox"
            checked={query.has('mayHaveRun')}
            onChange={(event) => refine('/tasks', { mayHaveRun: event.currentTarget.checked ? 'true' : undefined })}
          />
          Only those that may have run
        </label>
        {isFiltered && <a href="#/tasks">Clear filters</a>}
        <p class="muted last" role="status">
          {data && counted(data.totalSize, 'task')}
        </p>
      </div>
      {error !== undefined && <Failure error={error} retry={retry} />}
      {!data && loading && <Loading what="tasks" />}
      {data?.tasks.length === 0 && (
        <Empty title={isFiltered ? 'No task matches.' : 'No tasks yet.'}>
          <a href="#/">Find an agent to try</a>
        </Empty>
      )}
      {data && data.tasks.length > 0 && (
        <ul class="list" aria-label="Tasks" aria-busy={loading}>
          {data.tasks.map((task) => (
            <TaskRow key={task.id} task={task} />
          ))}
        </ul>
      )}
      <Pager path="/tasks" query={query} next={data?.nextPageToken} />
    </>
  );
}

const TaskRow = ({ task }: { task: TaskDetail }) => (
  <li class="task-row">
    <a href={`#${taskPath(task.id)}`}>
      <bdi class="strong">{task.agentId || 'Unknown agent'}</bdi> <code>{task.id.slice(0, 8)}</code>
    </a>
    <span class="muted">
      <Party id={task.owner} />
    </span>
    <span class="row">
      <StatusBadges task={task} />
    </span>
    <span class="muted">
      <Time at={task.createdAt} />
    </span>
  </li>
);

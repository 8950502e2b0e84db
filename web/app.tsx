import { useErrorBoundary, useRef } from 'preact/hooks';
import { AgentPage } from './agent/agent-page.js';
import { type Route, useRoute } from './core/route.js';
import { SessionContext, settings, useNewSession } from './core/session.js';
import { SearchPage } from './search/search-page.js';
import { TaskListPage } from './tasks/task-list-page.js';
import { TaskPage } from './tasks/task-page.js';
import { KeyDialog } from './ui/key-dialog.js';
import { Empty, Failure, NeedsCaller } from './ui/states.js';
import { Title } from './ui/title.js';

export function App() {
  const route = useRoute();
  const session = useNewSession();
  const main = useRef<HTMLElement>(null);
  const inTasks = route.path[0] === 'tasks';
  return (
    <SessionContext.Provider value={session}>
      <header class="masthead">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <a class="brand" href="#/">
          <img src="web/icon.svg" alt="" width={28} height={28} />
          <span>Agent registry</span>
        </a>
        <nav aria-label="Main">
          <a href="#/" aria-current={!inTasks}>
            Agents
          </a>
          {settings.gateway && (
            <a href="#/tasks" aria-current={inTasks}>
              Tasks
            </a>
          )}
        </nav>
        <button type="button" onClick={() => (session.key ? session.setKey() : session.setAsking(true))}>
          {session.key ? 'Forget key' : 'Enter API key'}
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        {/* A new key starts the page afresh, so that nothing of one party stays on screen for the next. */}
        <Page key={JSON.stringify([session.key, route.path])} {...route} />
      </main>
      <footer>
        <span>canton-a2a</span>
        <a href="openapi.json">OpenAPI description</a>
        <a href=".well-known/ai-catalog.json">AI Catalog</a>
      </footer>
      {session.asking && <KeyDialog />}
    </SessionContext.Provider>
  );
}

function Page({ path, query }: Route) {
  const [error, reset] = useErrorBoundary();
  if (error) return <Failure error={error} retry={reset} />;
  const [section, first, second] = path;
  if (path.length === 0) return <SearchPage query={query} />;
  if (section === 'agents' && first && second) return <AgentPage owner={first} agentId={second} />;
  if (section === 'tasks') {
    return (
      <NeedsCaller to="see your tasks" heading={<Title>Tasks</Title>}>
        {first ? <TaskPage id={first} /> : <TaskListPage query={query} />}
      </NeedsCaller>
    );
  }
  return (
    <>
      <Title>Page not found</Title>
      <Empty title="There is nothing at this address.">
        <a href="#/">Browse the agents</a>
      </Empty>
    </>
  );
}

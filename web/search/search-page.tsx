import { useLayoutEffect, useRef } from 'preact/hooks';
import { counted } from '../core/format.js';
import { changed, refine } from '../core/route.js';
import { useSession } from '../core/session.js';
import type { AgentSummary } from '../core/types.js';
import { useLoad } from '../core/use-load.js';
import { Pager } from '../ui/pager.js';
import { Empty, Failure, Loading } from '../ui/states.js';
import { Title } from '../ui/title.js';
import { AgentRow } from './agent-row.js';
import { loadCounts } from './counts.js';
import { Filters } from './filters.js';

const PAGE_SIZE = 20;
const TYPING_PAUSE_MS = 200;

export function SearchPage({ query }: { query: URLSearchParams }) {
  const { api, isCaller } = useSession();
  const filters = changed(query);
  const page = useLoad(String(query), (signal) =>
    api.call<{ agents: AgentSummary[]; nextPageToken: string }>(`/v1/agents?pageSize=${PAGE_SIZE}&${query}`, {
      signal,
    }),
  );
  const counts = useLoad(String(filters), (signal) => loadCounts(api, filters, signal));
  const agents = page.data?.agents;

  function retry(): void {
    page.retry();
    counts.retry();
  }

  return (
    <>
      <div class="heading">
        <Title>Agents</Title>
        <p class="muted">
          Services offered on the ledger, each on its owner's signed terms.
          {!isCaller && ' Without an API key, you see public listings only.'}
        </p>
      </div>
      <SearchBox text={query.get('q') ?? ''} />
      <div class="with-sidebar">
        <Filters query={query} counts={counts.data} />
        <section class="stack" aria-label="Results" aria-busy={page.loading}>
          <div class="row spread summary">
            <p class="muted" role="status">
              {counts.data && counted(counts.data.total, 'agent')}
            </p>
            {filters.size > 0 && <a href="#/">Clear search and filters</a>}
          </div>
          {(page.error ?? counts.error) !== undefined && <Failure error={page.error ?? counts.error} retry={retry} />}
          {!agents && page.loading && <Loading what="agents" />}
          {agents?.length === 0 && (
            <Empty title={query.size > 0 ? 'No agent matches.' : 'No agents are listed yet.'}>
              <p>
                {query.size > 0
                  ? 'Try fewer words or filters. The start of a word matches from three letters.'
                  : 'An agent shows here once its owner offers it.'}
              </p>
            </Empty>
          )}
          {agents && agents.length > 0 && (
            <ul class="list">
              {agents.map((agent) => (
                <AgentRow key={agent.detailUrl} agent={agent} />
              ))}
            </ul>
          )}
          <Pager path="/" query={query} next={page.data?.nextPageToken} />
        </section>
      </div>
    </>
  );
}

function SearchBox({ text }: { text: string }) {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<number | undefined>(undefined);
  // The address lags behind the typing, and must not overwrite it.
  useLayoutEffect(() => {
    if (input.current && timer.current === undefined) input.current.value = text;
  }, [text]);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);

  function search(event: Event, afterMs: number): void {
    event.preventDefault();
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => {
      timer.current = undefined;
      refine('/', { q: input.current?.value });
    }, afterMs);
  }

  return (
    <search>
      <form onSubmit={(event) => search(event, 0)}>
        <input
          ref={input}
          type="search"
          aria-label="Search agents"
          placeholder="Search by name, skill or tag"
          onInput={(event) => search(event, TYPING_PAUSE_MS)}
        />
      </form>
    </search>
  );
}

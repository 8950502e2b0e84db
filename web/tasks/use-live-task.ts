/** Follows one task's event stream. EventSource cannot send a header, and the key must stay out of URLs. */
import { createParser } from 'eventsource-parser';
import { useEffect, useState } from 'preact/hooks';
import { type Api, isRefusal, PATIENCE_MS, unreachable } from '../core/api.js';
import { taskPath } from '../core/route.js';
import { useSession } from '../core/session.js';
import type { TaskDetail } from '../core/types.js';

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 10_000;

/** Always ends by throwing, since the stream has no end of its own. */
async function listen(api: Api, id: string, stop: AbortSignal, onTask: (task: TaskDetail) => void): Promise<never> {
  // The server sends heartbeats, so silence means a dead connection.
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), PATIENCE_MS);
  let timer = watch();
  try {
    const { body } = await api.open(`/v1${taskPath(id)}/events`, { signal: AbortSignal.any([stop, silence.signal]) });
    const reader = (body ?? unreachable()).pipeThrough(new TextDecoderStream()).getReader();
    const parser = createParser({ onEvent: ({ data }) => onTask(JSON.parse(data)) });
    for (;;) {
      const { value } = await reader.read().catch(unreachable);
      parser.feed(value ?? unreachable());
      clearTimeout(timer);
      timer = watch();
    }
  } finally {
    clearTimeout(timer);
  }
}

/** A browser allows a server six connections, so a hidden tab gives its own back. */
function useIsShown(): boolean {
  const [isShown, setShown] = useState(!document.hidden);
  useEffect(() => {
    const update = () => setShown(!document.hidden);
    document.addEventListener('visibilitychange', update);
    update();
    return () => document.removeEventListener('visibilitychange', update);
  }, []);
  return isShown;
}

/** Each event holds the whole task, so a new connection misses nothing. */
export function useLiveTask(id: string) {
  const { api } = useSession();
  const [state, setState] = useState<{ task?: TaskDetail; error?: unknown }>({});
  const isShown = useIsShown();

  useEffect(() => {
    if (!isShown) return;
    const stop = new AbortController();
    let waitMs = FIRST_RETRY_MS;
    let timer: number | undefined;
    function onTask(task: TaskDetail): void {
      waitMs = FIRST_RETRY_MS;
      setState({ task });
    }
    const connect = () =>
      listen(api, id, stop.signal, onTask).catch((error) => {
        if (stop.signal.aborted) return;
        setState(({ task }) => ({ task, error }));
        if (!isRefusal(error)) timer = window.setTimeout(connect, waitMs);
        waitMs = Math.min(waitMs * 2, LONGEST_RETRY_MS);
      });
    connect();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [id, isShown]);

  return state;
}

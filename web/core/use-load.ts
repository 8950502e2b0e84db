import { useEffect, useState } from 'preact/hooks';
import { isRefusal } from './api.js';

interface Loaded<T> {
  /** The last good answer. It stays while the next one loads. */
  data?: T;
  error?: unknown;
  /** What was asked for when this came. */
  subject?: string;
}

/** Loads whenever `subject` changes, and again every `refreshMs` while the tab is shown. */
export function useLoad<T>(subject: string, load: (signal: AbortSignal) => Promise<T>, refreshMs?: number) {
  const [state, setState] = useState<Loaded<T>>({});
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;
    const later = () => {
      if (refreshMs) timer = window.setTimeout(() => (document.hidden ? later() : run()), refreshMs);
    };
    async function run(): Promise<void> {
      const result: Loaded<T> = await load(stop.signal).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (stop.signal.aborted) return;
      setState((last) => ({ data: last.subject === subject ? last.data : undefined, ...result, subject }));
      if (!isRefusal(result.error)) later();
    }
    run();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [subject, attempt]);

  function retry(): void {
    setState({});
    setAttempt(attempt + 1);
  }
  return { data: state.data, error: state.error, loading: state.subject !== subject, retry };
}

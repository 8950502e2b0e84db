/** Who is using the page. The key lasts as long as the tab. */
import { createContext } from 'preact';
import { useContext, useMemo, useState } from 'preact/hooks';
import type { PageSettings } from '../../src/registry/web/page.js';
import { createApi } from './api.js';
import { tabStore } from './tab-store.js';

export const settings: PageSettings = {
  gateway: document.body.dataset.gateway === 'true',
  anonymous: document.body.dataset.anonymous === 'true',
};

export function useNewSession() {
  const [key, remember] = useState(() => tabStore.get<string>('key'));
  const [asking, setAsking] = useState(false);
  const api = useMemo(() => createApi(key), [key]);

  function setKey(next?: string): void {
    // An unconfirmed message must not be sent again as another party.
    if (next !== key) tabStore.clear();
    tabStore.set('key', next);
    remember(next);
  }
  return { key, api, isCaller: Boolean(key) || settings.anonymous, setKey, asking, setAsking };
}

type Session = ReturnType<typeof useNewSession>;

export const SessionContext = createContext<Session | undefined>(undefined);

export const useSession = () => useContext(SessionContext) as Session;

/** What stands in a view's place while it has nothing to show. */
import type { ComponentChildren } from 'preact';
import { messageOf } from '../../src/util/errors.js';
import { ApiError, isRefusal } from '../core/api.js';
import { settings, useSession } from '../core/session.js';

export const Loading = ({ what }: { what: string }) => (
  <p class="loading" role="status">
    Loading {what}…
  </p>
);

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <p class="strong">{title}</p>
    {children}
  </div>
);

function KeyButton() {
  const { setAsking } = useSession();
  return (
    <button type="button" onClick={() => setAsking(true)}>
      Enter API key
    </button>
  );
}

export function Failure({ error, retry }: { error: unknown; retry?: () => void }) {
  const { key } = useSession();
  const needsKey = error instanceof ApiError && error.status === 401;
  return (
    <div class="notice bad" role="alert">
      <p>{needsKey && !key ? 'This is private, or does not exist. An API key may show it.' : messageOf(error)}</p>
      {needsKey && <KeyButton />}
      {retry && !isRefusal(error) && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

interface NeedsCallerProps {
  to: string;
  heading?: ComponentChildren;
  children: ComponentChildren;
}

/** Shows its children only to someone who can have tasks here. */
export function NeedsCaller({ to, heading, children }: NeedsCallerProps) {
  const { isCaller } = useSession();
  if (settings.gateway && isCaller) return <>{children}</>;
  return (
    <>
      {heading}
      {settings.gateway ? (
        <Empty title={`Enter an API key to ${to}.`}>
          <KeyButton />
        </Empty>
      ) : (
        <Empty title="This server lists agents, and takes no tasks.">
          <p>Call an agent at the gateway that its card names.</p>
        </Empty>
      )}
    </>
  );
}

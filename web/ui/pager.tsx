import { changed, linkTo } from '../core/route.js';

export function Pager({ path, query, next }: { path: string; query: URLSearchParams; next?: string }) {
  const isLater = query.has('pageToken');
  if (!isLater && !next) return null;
  const link = (text: string, pageToken?: string) => (
    <a
      class="button"
      href={linkTo(path, changed(query, { pageToken }))}
      onClick={() => document.querySelector('h1')?.focus()}
    >
      {text}
    </a>
  );
  return (
    <nav class="row end" aria-label="Pages">
      {isLater && link('First page')}
      {next && link('Next page', next)}
    </nav>
  );
}

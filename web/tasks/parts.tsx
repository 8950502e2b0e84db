/** What an agent or a caller wrote. None of it is run, rendered as markup or fetched. */
import type { Part } from '../../src/bridge/protocol.js';
import { Json } from '../ui/layout.js';

export function Parts({ parts }: { parts: Part[] }) {
  // A streamed text comes as many parts, cut anywhere.
  const joined: Part[] = [];
  for (const part of parts) {
    const last = joined.at(-1);
    if (last?.text !== undefined && part.text !== undefined) last.text += part.text;
    else joined.push({ ...part });
  }
  return (
    <>
      {joined.map((part, index) => (
        <PartView key={index} {...part} />
      ))}
    </>
  );
}

function PartView({ text, url, raw, data, filename, mediaType }: Part) {
  if (text !== undefined) return <p class="prose">{text}</p>;
  if (url !== undefined) return <Address url={url} />;
  if (raw === undefined) return <Json value={data} />;
  return (
    <p class="row">
      <button type="button" class="small" onClick={() => save(raw, filename)}>
        Save {filename || 'the file'}
      </button>
      <small>{mediaType}</small>
    </p>
  );
}

/** The link shows where it leads, with a look-alike host spelt in ASCII. */
function Address({ url }: { url: string }) {
  const target = /^https?:\/\//i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
  return (
    <p>
      {target && !target.username && !target.password ? (
        <a href={target.href} target="_blank" rel="noopener noreferrer">
          {target.href}
        </a>
      ) : (
        <code>{url}</code>
      )}
    </p>
  );
}

/** Never under the agent's own media type: an HTML blob would have this page's origin. */
function save(base64: string, filename?: string): void {
  const bytes = Uint8Array.from(atob(base64.replaceAll('-', '+').replaceAll('_', '/')), (byte) => byte.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: filename || 'file' }).click();
  URL.revokeObjectURL(href);
}

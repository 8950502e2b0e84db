import { useRef, useState } from 'preact/hooks';

export function Copyable({ name, text }: { name: string; text: string }) {
  const block = useRef<HTMLPreElement>(null);
  const [last, setLast] = useState({ text: '', result: '' });

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setLast({ text, result: 'Copied' });
    } catch {
      // Browsers give the clipboard only to pages on HTTPS or localhost.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setLast({ text, result: 'Selected. Copy it with your keyboard.' });
    }
  }

  return (
    <figure class="copyable">
      <figcaption class="row">
        <span class="strong">{name}</span>
        <span class="muted" role="status">
          {last.text === text && last.result}
        </span>
        <button type="button" class="small" aria-label={`Copy: ${name}`} onClick={copy}>
          Copy
        </button>
      </figcaption>
      <pre ref={block}>{text}</pre>
    </figure>
  );
}

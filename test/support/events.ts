import { createParser } from 'eventsource-parser';
import { eventually } from './wait.js';

/** Opens a server-sent stream. `events` fills with each event's data, and its `id`. */
export async function openEvents(url, headers) {
  const leaving = new AbortController();
  const response = await fetch(url, { headers, signal: leaving.signal });
  const events = [];
  const parser = createParser({ onEvent: ({ id, data }) => events.push({ ...JSON.parse(data), ...(id && { id }) }) });
  async function read() {
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) parser.feed(text);
  }
  return {
    status: response.status,
    error: response.ok ? undefined : (await response.json()).error,
    events,
    ended: response.ok && read().catch(() => {}),
    /** Resolves to the first event that fits. */
    sees: (fits) => eventually(() => events.find(fits)),
    close: () => leaving.abort(),
  };
}

/** Keeps the agent's address and our credentials out of its own words, which go on the ledger and in the log. */
import { type Message, State, type Status, type StreamResponse, type Task } from '../../bridge/protocol.js';
import type { Credentials } from './endpoint.js';
import { sentSecrets } from './headers.js';

export type Redact = (text: string) => string;

export const createRedact =
  (hostnames: string[], credentials?: Credentials): Redact =>
  (text) =>
    withoutHosts(
      sentSecrets(credentials).reduce((rest, secret) => rest.replaceAll(secret, '[secret]'), text),
      hostnames,
    );

/** Takes out each host, and any URL on it. */
export function withoutHosts(text: string, hostnames: string[]): string {
  if (hostnames.length === 0) return text;
  const names = hostnames.map((name) => {
    const literal = name.replace(/[^\w-]/g, '\\$&');
    // A one-word host such as "pricing" is an address only in a URL or with a port.
    return /[.:]/.test(name) ? `(?:\\w{1,8}://)?${literal}` : `(?:\\w{1,8}://${literal}|${literal}(?=:\\d))`;
  });
  const address = new RegExp(
    `(?<![\\w.-])(?:${names.join('|')})(?![\\w-]|\\.\\w)(?::\\d+)?(?:/[^\\s"'<>)\\\\]*)?`,
    'gi',
  );
  return text.replace(address, '[address]');
}

/** The SDKs put the text of any exception in a failed task's status. Results are left as they are. */
export function redactEvent(event: StreamResponse, redact: Redact): StreamResponse {
  const { task, statusUpdate } = event;
  if (task) return { task: redactTask(task, redact) };
  if (!statusUpdate) return event;
  return { statusUpdate: { ...statusUpdate, status: redactStatus(statusUpdate.status, redact) } };
}

export function redactTask(task: Task, redact: Redact): Task {
  const status = redactStatus(task.status, redact);
  if (status === task.status) return task;
  const history = task.history?.map((said) => (said.role === 'ROLE_AGENT' ? redactMessage(said, redact) : said));
  return { ...task, status, ...(history && { history }) };
}

function redactStatus(status: Status, redact: Redact): Status {
  const isFailure = status.state === State.failed || status.state === State.rejected;
  return isFailure && status.message ? { ...status, message: redactMessage(status.message, redact) } : status;
}

const redactMessage = (message: Message, redact: Redact): Message => ({
  ...message,
  parts: message.parts.map((part) => (part.text === undefined ? part : { ...part, text: redact(part.text) })),
});

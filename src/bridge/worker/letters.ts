/** Words a job's messages for the agent, in the agent's own task and context ids. */
import type { Leases } from '../../store/leases.js';
import { prepared } from '../../store/prepared.js';
import type { Store, Tx } from '../../store/store.js';
import type { Tables } from '../../store/tables.js';
import { schemaCheck } from '../../util/schemas.js';
import type { Capability } from '../capabilities.js';
import { parseUserMessage, type SendOptions, withExtension, withoutIds } from '../conversation.js';
import { deriveId } from '../ids.js';
import { EXCHANGE } from '../model.js';
import { EXTENSION_URI, type Message } from '../protocol.js';
import type { Job } from './job.js';
import type { Jobs } from './jobs.js';
import { type Mapping, typedMessage } from './mapping.js';

export interface Letter extends SendOptions {
  message: Message;
}

export type Letters = ReturnType<typeof createLetters>;

const checkOptions = schemaCheck<SendOptions>('exchange.schema.json', 'sendOptions');

/** Two consumers may choose one context id, and must not meet in it. */
const contextKeyOf = ({ id, party, consumer, header }: Job): string =>
  deriveId('context', party, consumer, header?.ticket.contextId ?? id);

const selectContext = prepared((db, { id }: { id: string }) =>
  db.selectFrom('contexts').select('upstream_id').where('id', '=', id),
);
const insertContext = prepared((db, row: Tables['contexts']) =>
  db
    .insertInto('contexts')
    .values(row)
    .onConflict((conflict) => conflict.doNothing()),
);

export function createLetters(store: Store, jobs: Jobs, leases: Leases) {
  async function upstreamContext(job: Job): Promise<string | undefined> {
    return (await selectContext(store.db, { id: contextKeyOf(job) }))?.upstream_id;
  }

  /** A reference to anything but this consumer's own tasks at this agent is dropped. */
  async function upstreamTasks({ party, consumer }: Job, ids: string[] = []): Promise<string[] | undefined> {
    const found: string[] = [];
    for (const id of ids) {
      const other = await jobs.get(store.db, id);
      if (other?.upstreamId && other.party === party && other.consumer === consumer) found.push(other.upstreamId);
    }
    return found.length > 0 ? found : undefined;
  }

  /** Fails with a `CantonA2AError` where the ledger holds something that is no message. */
  async function address(job: Job, given: Message, taskId?: string): Promise<Letter> {
    const { metadata, acceptedOutputModes } = checkOptions(given.metadata?.[EXTENSION_URI] ?? {}, 'options');
    const message = {
      ...withoutIds(given),
      metadata: withExtension(given.metadata),
      referenceTaskIds: await upstreamTasks(job, given.referenceTaskIds),
      ...(taskId ? { taskId } : { contextId: await upstreamContext(job) }),
    };
    return { message, metadata, acceptedOutputModes };
  }

  return {
    address,
    first(job: Job, { manifest, input }: Capability, mapping?: Mapping): Message {
      const checked = input.check(job.input, 'input');
      if (manifest.id !== EXCHANGE) return typedMessage(job.id, manifest.id, checked, mapping);
      return parseUserMessage(String(checked.message), job.header?.ticket.messageId ?? job.id);
    },
    /** Only the answer to a context's first message tells the others which id to use. The result ends the job's turn. */
    async enter(job: Job, signal: AbortSignal): Promise<() => void> {
      if (store.shared && (await upstreamContext(job))) return () => {};
      const lease = await leases.wait(contextKeyOf(job), { signal });
      if (!lease) throw signal.reason;
      return lease.release;
    },
    async keepContext({ db }: Tx, job: Job, upstreamId: string): Promise<void> {
      await insertContext(db, { id: contextKeyOf(job), upstream_id: upstreamId });
    },
  };
}

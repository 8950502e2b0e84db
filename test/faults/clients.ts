/** Callers that retry as docs/tasks.md allows, at any gateway, and write down all that they are told. */
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { Agent, request } from 'undici';
import { agentPath, CARD_PATH } from '../../src/bridge/agent-path.js';
import { EXTENSION_URI } from '../../src/bridge/protocol.js';
import { backoffMs } from '../../src/util/backoff.js';
import { factsOf, stateOf, userMessage } from '../support/client.js';
import { TERMINAL } from './invariants.js';
import { CONSUMERS, consumersNamedIn } from './plan.js';
import { randomOf } from './random.js';

const INTERNAL_ERROR = -32603;

const rest = (tries) => sleep(backoffMs(tries, { first: 100, most: 1000 }));

async function* dribble(text) {
  for (const piece of text.match(/.{1,60}/gs)) yield await sleep(100, piece);
}

/** `signal` ends every caller's patience. */
export function createClients({ seed, cluster, history, signal }) {
  const dispatcher = new Agent();
  const balancer = randomOf(seed, 'balancer');
  const consumerOf = (id) => cluster.consumers.find((each) => each.id === id);
  const pathOf = ({ agentId }) => agentPath({ owner: cluster.owner.party, agentId });

  /** Resolves to whether the call got a whole answer that was no outage. `hear` gets each reply or event in it. */
  async function attempt(caller, { role = 'gateway', path, body }, hear) {
    const { key, budgetKey } = consumerOf(caller.consumer);
    const { era } = history;
    const text = body && JSON.stringify(body(era));
    const replies = [];
    let status;
    try {
      const response = await request(balancer.pick(cluster.roles[role]).links.callers.to() + path, {
        dispatcher,
        method: body ? 'POST' : 'GET',
        headers: {
          authorization: `Bearer ${caller.budgeted ? budgetKey : key}`,
          'a2a-version': '1.0',
          'content-type': 'application/json',
        },
        body: text && caller.isSlow ? dribble(text) : text,
        signal: caller.vanishes ? AbortSignal.timeout(caller.ms) : signal,
      });
      status = response.statusCode;
      if (caller.isSlow) await sleep(1000);
      if (response.headers['content-type']?.includes('event-stream')) {
        const parser = createParser({ onEvent: ({ data }) => replies.push(data) });
        for await (const chunk of response.body) parser.feed(chunk.toString());
      } else replies.push(await response.body.text());
    } catch {
      // What arrived before the break still counts.
    }
    let isAnswered = false;
    for (const reply of replies) {
      const parties = cluster.consumers.filter(({ party }) => reply.includes(party)).map(({ id }) => id);
      for (const shown of [...consumersNamedIn(reply), ...parties]) history.shown[caller.consumer].add(shown);
      const json = JSON.parse(reply);
      if (status >= 500 || status === 429 || json.error?.code === INTERNAL_ERROR) continue;
      isAnswered = true;
      hear(json, era, status);
    }
    return isAnswered;
  }

  async function call(caller, what, hear = (_json, _era, _status) => {}) {
    for (let tries = 0; !signal.aborted; await rest(tries++)) {
      if ((await attempt(caller, what, hear)) || caller.vanishes) return;
    }
  }

  function see(task, state, era) {
    const last = task.seen.at(-1);
    if (last?.state !== state || last.era !== era) task.seen.push({ state, era });
  }

  function send(task, turn = 1) {
    const { name, work, ms, amount, contextId, messageId, manner } = task;
    const content = amount
      ? { amount: String(amount), currency: 'USD', reference: name }
      : JSON.stringify({ name, work, ms, turn });
    const ids = turn === 1 ? { messageId, contextId } : { messageId: `${messageId}-${turn}`, taskId: task.id };
    const body = (era) => ({
      jsonrpc: '2.0',
      id: 1,
      method: manner === 'streaming' ? 'SendStreamingMessage' : 'SendMessage',
      params: {
        // The request on the ledger then tells which of the gateway's databases admitted it.
        message: userMessage(content, { ...ids, metadata: { [EXTENSION_URI]: { traceId: `era-${era}` } } }),
        configuration: { returnImmediately: manner === 'polling' },
      },
    });
    return call(task, { path: pathOf(task), body }, ({ result, error }, era) => {
      if (error && turn === 1) task.refusal = error.message;
      const { id, taskId = id, status } = result?.task ?? result?.statusUpdate ?? {};
      if (!status) return;
      task.id ??= taskId;
      task.ids.add(taskId);
      see(task, stateOf({ status }), era);
    });
  }

  /** Resolves to the task as a gateway now shows it. */
  async function look(task) {
    let view = { state: 'UNANSWERED' };
    await call({ consumer: task.consumer }, { path: `/v1/tasks/${task.id}` }, (shown, era, status) => {
      view = { state: status === 404 ? 'MISSING' : stateOf(shown), era };
      see(task, view.state, era);
      if (status === 404) return;
      const { mayHaveRun, recordId } = factsOf(shown);
      const parts = (shown.artifacts ?? []).flatMap((artifact) => artifact.parts);
      const answer = parts.map(({ text, data }) => text ?? data.settlementId).join('');
      Object.assign(view, { mayHaveRun, recordId, answer, reason: shown.status.message?.parts[0].text });
      if (view.state === 'REJECTED') task.rejection = view.reason;
    });
    return view;
  }

  /** The other consumer asks for this task, for its own list, and for a card that only `a` may see. */
  async function pry(task) {
    const other = { consumer: CONSUMERS.find((id) => id !== task.consumer) };
    const showsOnly = (owner) => (_json, _era, status) => status === 200 && history.shown[other.consumer].add(owner);
    await call(other, { path: `/v1/tasks/${task.id}` }, showsOnly(task.consumer));
    await call(other, { path: '/v1/tasks?pageSize=10' });
    await call(other, { role: 'registry', path: pathOf({ agentId: 'scarce' }) + CARD_PATH }, showsOnly('a'));
  }

  async function cancel(task) {
    await sleep(task.ms - 20);
    await call(task, { path: `/v1/tasks/${task.id}/cancel`, body: () => ({}) });
  }

  async function follow(task) {
    for (let tries = 0; !signal.aborted; await rest(tries++)) {
      const { state } = await look(task);
      if (TERMINAL.includes(state) || (state === 'MISSING' && (!task.startsOver || task.refusal))) return;
      if (state === 'MISSING') await send(task);
      if (state === 'INPUT_REQUIRED') await send(task, 2);
    }
  }

  return {
    look,
    /** Sends a task's message again, and takes any answer or none. */
    sendOnce: (task) => send({ ...task, ids: new Set(), seen: [], vanishes: true, ms: 2000 }),
    /** Resolves, once the task is acknowledged or refused, to `{ done }`. */
    async begin(plan) {
      const task = { ...plan, ...(plan.cancels && { manner: 'polling' }), ids: new Set(), seen: [] };
      history.tasks.push(task);
      await Promise.all([send(task), task.sendsTwice && send(task)]);
      if (!task.id || task.vanishes) return {};
      return { done: Promise.all([follow(task), task.cancels && cancel(task), task.pries && pry(task)]) };
    },
    close: () => dispatcher.destroy(),
  };
}

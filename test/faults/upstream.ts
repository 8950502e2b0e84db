/** The agents behind the workers. Each writes down every message that it acts on, and nothing in them prevents a repeat. */
import { setTimeout as sleep } from 'node:timers/promises';
import { State } from '../../src/bridge/protocol.js';
import { startStockAgent } from '../support/stock-agent.js';

const CHUNKS = ['1', '2', '3', '4'];

/** What a completed task must hold. A name is private to its party, so it also shows whose data a reply has. */
export const answerOf = ({ name, work }) => (work === 'stream' ? CHUNKS.map((n) => `${name}/${n} `).join('') : name);

const WORK = {
  quick: (turn, order) => turn.complete(answerOf(order)),
  pay: (turn, order) => turn.complete([{ data: { settlementId: answerOf(order) } }]),
  fail: (turn) => turn.status(State.failed, 'Out of ink.'),
  ask: (turn, order) => (turn.task ? turn.complete(answerOf(order)) : turn.status(State.inputRequired, 'Sure?')),
  async slow(turn, order, isStopped) {
    turn.status(State.working);
    await sleep(order.ms);
    if (!isStopped()) turn.complete(answerOf(order));
  },
  async stream(turn, { name, ms }, isStopped) {
    for (const [index, n] of CHUNKS.entries()) {
      turn.artifact(`${name}/${n} `, { append: index > 0 });
      await sleep(ms / CHUNKS.length);
      if (isStopped()) return;
    }
    turn.complete();
  },
};

export function startUpstream(agentId, runs) {
  const stops = new Map();

  async function execute(turn) {
    const order = turn.text ? JSON.parse(turn.text) : { name: turn.message.parts[0].data.reference, work: 'pay' };
    const run = { name: order.name, turn: order.turn ?? 1, agentId, contextId: turn.contextId, began: Date.now() };
    const stop = () => {
      run.ended ??= Date.now();
    };
    runs.push(run);
    stops.set(turn.taskId, stop);
    await WORK[order.work](turn, order, () => run.ended !== undefined);
    stops.delete(turn.taskId);
    stop();
  }

  function cancel(turn) {
    stops.get(turn.taskId)?.();
    turn.status(State.canceled);
  }

  /** The card names the address that it was read at, so that each worker stays on its own link. */
  function before(request, response, next) {
    const json = response.json.bind(response);
    const url = `http://${request.headers.host}/a2a`;
    if (request.method === 'GET') {
      response.json = (card) => json({ ...card, supportedInterfaces: [{ ...card.supportedInterfaces[0], url }] });
    }
    next();
  }

  return startStockAgent({ execute, cancel, before });
}

/** One server for `registry.mjs`, in a process of its own: a registry of N agents, or `stock` for a stock SDK agent. */
import { once } from 'node:events';
import { AgentCard } from '@a2a-js/sdk';
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { agentCardHandler } from '@a2a-js/sdk/server/express';
import express from 'express';
import { ALICE, listing, role, serveScripted, skill } from '../test/registry/harness.js';

const TOPICS = 'bonds equities repo custody swaps loans metals funds credit payments'.split(' ');
const RARE_AGENTS = 120;

/** The same number of agents has the rare word, tag and owner at every size. One agent in ten is private. */
function agentsOf(size) {
  const every = Math.floor(size / RARE_AGENTS);
  return Array.from({ length: size }, (_, n) => {
    const rare = n % every === 0 && n / every < RARE_AGENTS;
    const topic = TOPICS[n % 7];
    const fields = {
      owner: rare ? 'boutique::1220' : `bank-${n % 997}::1220`,
      name: `${topic} desk ${n}`,
      description: `Answers market questions on ${topic} and ${rare ? 'sukuk' : TOPICS[n % 10]} for clients.`,
      skills: [skill(`${topic}-quote`, { description: 'Gives a quote.', tags: [topic, rare ? 'islamic' : 'general'] })],
      terms: { feePerRequest: `0.${n % 100}` },
    };
    return n % 10 === 9 ? role(`agent-${n}`, [ALICE], fields) : listing(`agent-${n}`, fields);
  });
}

async function stockAgent() {
  const card = AgentCard.fromJSON({
    ...{ name: 'Stock', description: 'An agent on the stock SDK', version: '1.0.0', capabilities: { streaming: true } },
    supportedInterfaces: [{ url: 'http://127.0.0.1/', protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
    skills: [{ id: 'quote', name: 'Quote', description: 'Gives a quote.', tags: ['bonds'] }],
  });
  const agentCardProvider = new DefaultRequestHandler(card, new InMemoryTaskStore(), {});
  const app = express().use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider }));
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${server.address().port}` };
}

const began = performance.now();
const { url } = await (process.argv[2] === 'stock' ? stockAgent() : serveScripted(agentsOf(Number(process.argv[2]))));
const seconds = (performance.now() - began) / 1000;
globalThis.gc();
process.send({ url, seconds, heapBytes: process.memoryUsage().heapUsed });
process.on('disconnect', () => process.exit());
process.on('message', () => process.send(process.cpuUsage()));

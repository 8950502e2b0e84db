/** Three agents on the stock SDK that know nothing of Canton. They move no money, and their figures are made up. */
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { AgentCard, Message } from '@a2a-js/sdk';
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import type { JsonObject } from '../util/json.js';

interface Sample {
  name: string;
  description: string;
  answer(input: JsonObject): JsonObject;
}

/** The same text always gives the same number, below `limit`. */
const madeUp = (text: unknown, limit: number): number =>
  createHash('sha256').update(String(text)).digest().readUInt32BE() % limit;

export const SAMPLES: Record<string, Sample> = {
  settlement: {
    name: 'Sample settlement agent',
    description: 'Pretends to settle a payment, and returns a settlement id. No money moves.',
    answer: ({ amount }) => ({ settlementId: `stl-${randomUUID()}`, settledAmount: amount }),
  },
  compliance: {
    name: 'Sample compliance agent',
    description: 'Pretends to screen a counterparty. It refuses any name with the word "sanctioned" in it.',
    answer({ subject }) {
      const approved = !/sanctioned/i.test(String(subject));
      const findings = approved ? [] : ['The name is on the sample watch list.'];
      return { approved, riskScore: String(approved ? madeUp(subject, 40) : 99), findings };
    },
  },
  pricing: {
    name: 'Sample pricing agent',
    description: 'Quotes a made-up price for any instrument.',
    answer: ({ instrument, currency = 'USD' }) => ({
      price: `${90 + madeUp(instrument, 20)}.${madeUp(currency, 100)}`,
      priceTimestamp: new Date().toISOString(),
      priceCurrency: currency,
    }),
  },
};

export async function startSampleAgents() {
  const app = express();
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  const urlOf = (id: string) => `http://127.0.0.1:${(server.address() as AddressInfo).port}/${id}`;

  for (const [id, { name, description, answer }] of Object.entries(SAMPLES)) {
    const card = {
      name,
      description,
      version: '1.0.0',
      supportedInterfaces: [{ url: urlOf(id), protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
      capabilities: {},
      defaultInputModes: ['application/json'],
      defaultOutputModes: ['application/json'],
      skills: [{ id, name, description, tags: [id] }],
    };
    const requestHandler = new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), {
      async execute({ userMessage }, bus) {
        const parts = [{ data: answer(userMessage.parts[0]?.content?.value ?? {}) }];
        bus.publish({
          kind: 'message',
          data: Message.fromJSON({ messageId: randomUUID(), role: 'ROLE_AGENT', parts }),
        });
      },
      cancelTask: async () => {},
    });
    app.get(`/${id}/.well-known/agent-card.json`, (_request, response) => response.json(card));
    app.use(`/${id}`, jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  }

  function close(): void {
    server.close();
    server.closeAllConnections();
  }
  return { urlOf, close };
}

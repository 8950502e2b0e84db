/**
 * Serves the scripted agent for the conformance kit, prints the URL to give it, and runs until it is interrupted.
 * Usage: npx tsx test/conformance/serve.ts direct|bridged
 */
import { once } from 'node:events';
import { startWorld } from '../support/world.js';
import { startScriptedAgent } from './scripted-agent.js';

const AGENT_ID = 'scripted';

/** No name is looked up, so the kit's webhooks on public hosts are registered and never reached. */
async function resolve(hostname) {
  if (hostname === 'localhost') return ['127.0.0.1'];
  throw new Error('Only localhost has an address in this run.');
}

async function bridge(agentUrl) {
  const world = await startWorld({
    resolve,
    configure({ gateway: config }, { owner, a }) {
      config.anonymousParty = a.party;
      config.registry.rootAgent = `${owner.party}/${AGENT_ID}`;
      config.registry.strictCards = true;
      config.gateway = { reusedMessageIds: true, allowWebhooks: ['127.0.0.1'] };
      config.server.grpcPort = 0;
    },
  });
  await world.expose(AGENT_ID, agentUrl);
  return { url: world.nodes.gateway.url, close: world.close };
}

const mode = process.argv[2];
if (mode !== 'direct' && mode !== 'bridged') {
  console.error('Usage: npx tsx test/conformance/serve.ts direct|bridged');
  process.exit(2);
}
const agent = await startScriptedAgent();
const bridged = mode === 'bridged' ? await bridge(agent.url) : undefined;
console.log((bridged ?? agent).url);
await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
await bridged?.close();
agent.close();

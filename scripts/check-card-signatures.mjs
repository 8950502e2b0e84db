/**
 * Has the official Python SDK read and verify the registry's cards. Build first.
 * Usage: node scripts/check-card-signatures.mjs [PYTHON], where that Python has `a2a-sdk[signing]`.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { AgentCard } from '@a2a-js/sdk';
import { ALICE, awkwardAgents, keyFor, role, serveScripted } from '../test/registry/harness.js';

const served = await serveScripted([...awkwardAgents(), role('private', [ALICE])], { grpcUrl: '127.0.0.1:1' });
const headers = { 'x-api-key': keyFor(ALICE) };
const { agents } = await (await fetch(`${served.url}/v1/agents`, { headers })).json();
for (const agent of agents) {
  // As the SDK's server sends it.
  agent.extended = AgentCard.toJSON(AgentCard.fromJSON(await served.registry.extendedCard({ party: ALICE }, agent)));
}

const script = fileURLToPath(new URL('check-card-signatures.py', import.meta.url));
const python = spawn(process.argv[2] ?? 'python3', [script], { stdio: ['pipe', 'inherit', 'inherit'] });
python.stdin.end(JSON.stringify({ url: served.url, headers, agents }));
const [status] = await once(python, 'exit');
await served.close();
process.exitCode = status ?? 1;

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { describeUpstream } from '../../../src/a2a/upstream/index.js';
import { State } from '../../../src/bridge/protocol.js';
import { collect, context, message, resultOf, statesOf, upstreamAt } from './support.js';

test('the MCP example does what its README says', async () => {
  const server = spawn(process.execPath, ['examples/mcp/server.mjs', '0'], { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void server.kill());
  const url = String(await once(server.stdout, 'data')).trim();
  expect((await describeUpstream({ url })).profile.skills.map(({ id }) => id)).toEqual(['check_iban', 'split_amount']);

  const upstream = upstreamAt(url);
  const call = (skillId, data) => collect(upstream.send(message([{ data }], { metadata: { skillId } }), context()));
  expect(resultOf(await call('split_amount', { amount: '100.00', parts: 3 }))).toEqual([
    { data: { instalments: ['33.34', '33.33', '33.33'] } },
  ]);
  expect(resultOf(await call('check_iban', { iban: 'GB82 WEST 1234 5698 7654 32' }))[0].data.valid).toBe(true);
  expect(resultOf(await call('check_iban', { iban: 'GB83 WEST 1234 5698 7654 32' }))[0].data.valid).toBe(false);
  expect(statesOf(await call('split_amount', { amount: 100 })).at(-1)).toBe(State.failed);
});

import { execFileSync } from 'node:child_process';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { agentPath } from '../../src/bridge/agent-path.js';
import { cardSnippet, cliSnippet, curlSnippet } from '../../web/agent/snippets.js';
import { duration, labelOf, money, percent, shortParty } from '../../web/core/format.js';
import { HOSTILE } from './fixtures.js';

const agentOf = (agentId) => {
  const key = { owner: 'bank::1220ab', agentId };
  const interfaceUrl = `https://gateway.example/a2a${agentPath(key)}`;
  return { ...key, interfaceUrl, cardUrl: `${interfaceUrl}/card.json`, public: false };
};

/** The arguments that a shell makes of a command, without running it. */
const argumentsOf = (command) =>
  execFileSync('sh', ['-c', command.replace(/^\S+/, "printf '%s\\0'")], {
    env: { ...process.env, CANTON_A2A_KEY: 'k' },
  })
    .toString()
    .split('\0')
    .slice(0, -1);

test.skipIf(process.platform === 'win32')('a shell reads any text in a snippet as that text', async () => {
  const awkward = fc.constantFrom(
    HOSTILE,
    "'",
    '\\',
    '\n',
    '\u001b[201~',
    '!',
    '-',
    '$x',
    ' ',
    'a',
    'é',
    '\u007f',
    '{a,b}',
  );
  const text = fc.array(awkward, { minLength: 1, maxLength: 4 }).map((pieces) => pieces.join(''));
  const isFaithful = fc.property(text, text, (agentId, said) => {
    const agent = agentOf(agentId);
    const message = { messageId: 'm1', role: 'ROLE_USER', parts: [{ data: { said } }], metadata: { skillId: said } };
    const curl = curlSnippet(agent, message);
    const words = argumentsOf(curl);
    expect(decodeURIComponent(words[0])).toBe(decodeURIComponent(`${agent.interfaceUrl}/message:send`));
    expect([words.length, words[2], JSON.parse(words.at(-1))]).toEqual([11, 'Authorization: Bearer k', { message }]);
    expect(argumentsOf(cardSnippet(agent))).toHaveLength(3);

    const cli = cliSnippet(agentOf('fx'), { ...message, metadata: undefined });
    expect(JSON.parse(argumentsOf(cli)[3])).toEqual({ said });
    expect(`${curl}${cli}`.replaceAll(' \\\n', '')).toMatch(/^[\x20-\x7e]+$/);
  });
  await fc.assert(isFaithful, { seed: 4, numRuns: 40 });
});

test('there is no CLI snippet where an argument would need an escape', () => {
  const saying = (text, skillId?) => ({ messageId: 'm1', parts: [{ text }], metadata: { skillId } });
  expect(cliSnippet(agentOf('fx'), saying('Hello', 'quote'))).toContain("--url 'https://gateway.example/a2a' ");
  for (const bad of ["a'b", 'a\nb', 'a\\', 'a\u001b']) {
    expect(cliSnippet(agentOf(bad), saying('Hello'))).toBeUndefined();
    expect(cliSnippet(agentOf('fx'), saying(bad))).toBeUndefined();
    expect(cliSnippet(agentOf('fx'), saying('Hello', bad))).toBeUndefined();
  }
  expect(cliSnippet(agentOf('fx'), saying('--url=elsewhere'))).toBeUndefined();
});

test('figures are readable, and amounts are exact', () => {
  expect(money('9999999999999999999999999999.0000000001', 'USD')).toBe(
    '9,999,999,999,999,999,999,999,999,999.0000000001 USD',
  );
  expect(['100', '0.2500000000', '-100.0'].map((amount) => money(amount))).toEqual(['100.00', '0.25', '-100.00']);
  expect([0, 0.00001, 2 / 3, 0.99999, 1].map(percent)).toEqual(['0%', '0.1%', '66.7%', '99.9%', '100%']);
  expect([0, '1500', 180_000].map(duration)).toEqual(['0 ms', '1.5 s', '3 min']);
  expect(['settlementId', 'net_amount', 'ISIN', ''].map(labelOf)).toEqual([
    'Settlement id',
    'Net amount',
    'ISIN',
    '""',
  ]);
  expect(shortParty(`bank::1220${'ab'.repeat(32)}`)).toBe('bank::1220ababab…abab');
});

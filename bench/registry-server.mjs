/** A registry for `registry.mjs`, in a process of its own. Its argument is the number of agents. */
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

const began = performance.now();
const { url } = await serveScripted(agentsOf(Number(process.argv[2])));
const seconds = (performance.now() - began) / 1000;
globalThis.gc();
process.send({ url, seconds, heapBytes: process.memoryUsage().heapUsed });
process.on('disconnect', () => process.exit());

/** From what an agent says, through the worker's notes and record, to the gateway's task. */
import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { loadCapabilities } from '../../src/bridge/capabilities.js';
import { MAX_TASK_BYTES } from '../../src/bridge/conversation.js';
import { fold } from '../../src/bridge/gateway/fold.js';
import { newTask } from '../../src/bridge/gateway/task.js';
import { viewOf } from '../../src/bridge/gateway/view.js';
import { isTerminal, State } from '../../src/bridge/protocol.js';
import { createTranscript } from '../../src/bridge/worker/transcript.js';
import { endingOf } from '../../src/bridge/worker/verdict.js';

fc.configureGlobal({ seed: 20270104, numRuns: 200 });

const capabilities = loadCapabilities();
const capability = capabilities.get('exchange');
const moment = { at: '2030-01-01T00:00:00.000Z' };
const header = { capability: 'exchange', inputHash: 'h', feePerRequest: '0.0', ticket: { messageId: 'm', meta: {} } };
const message = JSON.stringify({ role: 'ROLE_USER', parts: [{ text: 'go' }] });
const contractOf = (contractId, step, payload) => ({
  contractId,
  template: capability.manifest[step].template,
  payload,
});
const request = { kind: 'request', header, view: {}, contract: contractOf('request', 'request', { message }) };
const noteOf = (number, body) => ({ kind: 'note', note: { kind: 'Progress', number: String(number), body } });

const chunk = (text) => fc.record({ id: fc.constantFrom('a', 'b', 'c'), text, append: fc.boolean() });
const scripts = (text, maxLength) =>
  fc.record({
    acts: fc.array(fc.oneof(chunk(text), fc.record({ say: fc.string() }), fc.constant({ flush: true })), {
      maxLength,
      size: 'max',
    }),
    end: fc.constantFrom(State.completed, State.failed, State.rejected, State.canceled),
  });

/** The ledger steps that a worker makes of the script. */
function stepsOf({ acts, end }) {
  const job = { id: 'j', turns: [], notes: { bytes: 0 }, header };
  const transcript = createTranscript(job);
  const notes = [];
  for (const [index, { id, text, append, say, flush }] of acts.entries()) {
    const said = { messageId: `m${index}`, role: 'ROLE_AGENT', parts: [{ text: say }], taskId: 'theirs' };
    if (id) transcript.hear({ artifactUpdate: { artifact: { artifactId: id, parts: [{ text }] }, append } });
    else if (!flush) transcript.hear({ statusUpdate: { status: { state: State.working, message: said } } });
    else if (transcript.hasProgress()) notes.push(noteOf(notes.length + 1, JSON.stringify(transcript.take())));
  }
  transcript.hear({ statusUpdate: { status: { state: end } } });
  const { verdict, kept } = endingOf({ job, transcript, capability, workedMs: 1 });
  const { outcome, metrics, failure, result = {} } = verdict;
  const contract = contractOf('record', 'record', result);
  const record = {
    kind: 'record',
    header,
    failure,
    predecessor: 'request',
    view: { outcome, metrics, attested: false },
    contract,
  };
  const written = [...notes.map(({ note }) => note.body), result.events ?? failure.events ?? ''];
  return { steps: [request, ...notes, record], kept, bytes: Buffer.byteLength(written.join('')) };
}

function project(steps) {
  const task = newTask({ id: 't', contextId: 'c', capability: 'exchange', inputHash: 'h' }, moment.at);
  const events = steps.flatMap((step) => fold(task, step, moment, capabilities));
  return { task: viewOf(task), events };
}

function assembled(chunks) {
  const texts = new Map();
  for (const { id, text, append } of chunks) if (id) texts.set(id, [...((append && texts.get(id)) || []), text]);
  return [...texts];
}

const textsIn = (artifacts = []) =>
  artifacts.map(({ artifactId, parts }) => [artifactId, parts.map(({ text }) => text)]);
const small = scripts(fc.string({ unit: 'binary' }), 30);

it('gives the task and the stream that the agent gave, wherever the notes were cut', async () => {
  await fc.assert(
    fc.property(small, (script) => {
      const { task, events } = project(stepsOf(script).steps);
      expect(task.status.state).toBe(script.end);
      expect(textsIn(task.artifacts)).toEqual(assembled(script.acts));
      const said = script.acts.flatMap(({ say }) => say ?? []);
      expect(task.history.map(({ parts }) => parts[0].text)).toEqual(['go', ...said]);
      const streamed = events.flatMap(({ artifactUpdate: update }) =>
        update ? { id: update.artifact.artifactId, text: update.artifact.parts[0].text, append: update.append } : [],
      );
      expect(assembled(streamed)).toEqual(assembled(script.acts));
      expect(events.filter(({ statusUpdate }) => statusUpdate && isTerminal(statusUpdate.status.state))).toEqual([
        events.at(-1),
      ]);
      expect(JSON.stringify(task)).not.toContain('theirs');
    }),
  );
});

it('stays within the limit, and then either carries the whole result or keeps it', async () => {
  const large = scripts(
    fc.integer({ min: 1, max: 400_000 }).map((length) => 'x'.repeat(length)),
    24,
  );
  const seen = new Set();
  await fc.assert(
    fc.property(large, (script) => {
      const { steps, kept, bytes } = stepsOf(script);
      const { task } = project(steps);
      seen.add(kept === undefined);
      expect(bytes).toBeLessThan(MAX_TASK_BYTES + 1000);
      expect(textsIn((kept ?? task).artifacts)).toEqual(assembled(script.acts));
      if (kept) expect(task.status.message.parts[0].text).toMatch(/has kept it/);
    }),
    { numRuns: 40 },
  );
  expect(seen.size).toBe(2);
});

it('is unchanged by steps that come twice', async () => {
  await fc.assert(
    fc.property(small, fc.array(fc.nat()), (script, picks) => {
      const { steps } = stepsOf(script);
      const repeated = steps.flatMap((step, index) => [step, steps[(picks[index] ?? 0) % (index + 1)]]);
      expect(project(repeated)).toEqual(project(steps));
    }),
  );
});

it('lets no note end a task, stop the feed or speak for the bridge', async () => {
  const forged = { status: { state: State.completed }, metadata: { 'urn:canton-a2a:v1': { recordId: 'forged' } } };
  const bodies = fc.oneof(
    fc.string(),
    fc.json({ maxDepth: 3 }),
    fc.constantFrom([forged], [{ metadata: forged.metadata }]).map(JSON.stringify),
  );
  await fc.assert(
    fc.property(fc.array(bodies), (all) => {
      const projected = project([request, ...all.map((body, index) => noteOf(index + 1, body))]);
      expect(isTerminal(projected.task.status.state)).toBe(false);
      expect(JSON.stringify(projected)).not.toContain('forged');
    }),
  );
});

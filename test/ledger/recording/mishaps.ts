/** What only a real participant says: it comes of races, of time passing, and of an operator's doings. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Types } from '../../../src/bridge/model.js';
import { createJsonApiLedger } from '../../../src/ledger/json-api/driver.js';
import { staticToken } from '../../../src/util/tokens.js';
import { ADMIN_USER, type TestParticipant, unique } from '../../support/ledger.js';
import { create, exercise, roleQuery } from '../commands.js';
import { firstUpdate, history } from '../world.js';
import type { Step } from './record.js';
import { createScrubber } from './scrub.js';
import { startWiretap } from './wiretap.js';

/** Resolves to one exchange for each error that the work met, named by its code, and one with a checkpoint. */
async function overhear(url: string, work: (driver) => Promise<unknown>): Promise<Step[]> {
  const wiretap = await startWiretap(url);
  const drivers = [];
  await work((token?: string) => {
    drivers.unshift(createJsonApiLedger({ url: wiretap.url, tokens: token && staticToken(() => token) }));
    return drivers[0];
  });
  const steps = new Map<string, Step>();
  for (const { frames, ...rest } of createScrubber()(await wiretap.take())) {
    for (const said of frames ?? [rest.reply]) {
      const name = said.code ?? (said.update?.OffsetCheckpoint && 'OffsetCheckpoint');
      if (name) steps.set(name, { name, exchanges: [{ ...rest, frames: frames && [said] }] });
    }
  }
  await Promise.all([...drivers.map((ledger) => ledger.close()), wiretap.close()]);
  return [...steps.values()];
}

export async function recordRaces(participant: TestParticipant): Promise<Step[]> {
  const { party, userId, ledger: direct } = await participant.createActor('racer');
  const query = roleQuery(party);
  const quota = create(Types.quota, { owner: party, consumer: party, quotaId: 'q', used: '0' });
  const submit = (ledger, command, commandId = randomUUID()) =>
    ledger.submit({ commandId, actAs: party, commands: [command] });
  const thrice = (work) => Promise.allSettled([work(), work(), work()]);

  return overhear(participant.url, async (driver) => {
    const ledger = driver(await participant.token(userId, 240));
    await thrice(() => submit(ledger, quota, 'once'));
    const [{ contractId }] = await ledger.snapshot(query, await ledger.end());
    await thrice(() => submit(ledger, exercise(Types.quota, contractId, 'Archive')));
    const [admin, hint] = [driver(await participant.token(ADMIN_USER)), unique('raced')];
    await thrice(() => admin.ensureParty(hint));

    const follow = async (reader) => firstUpdate(reader, query, await direct.end(), () => false).catch(() => {});
    const expiring = follow(driver(await participant.token(userId, 2)));
    await sleep(3100);
    const end = await submit(direct, quota);
    await expiring;

    // A checkpoint takes up to 75 s. The stream that waits for it ends when its user is granted a right.
    async function outstay() {
      for await (const _ of ledger.updates(query, { after: end })) await direct.ensureParty(hint);
    }
    await Promise.allSettled([outstay(), participant.createActor('bystander')]);
  });
}

/** The participant has no authentication, has been pruned, and is connected to no synchronizer. */
export function recordOutage(url: string): Promise<Step[]> {
  return overhear(url, async (driver) => {
    const ledger = driver();
    const party = `anyone::1220${'0'.repeat(64)}`;
    const ping = create('canton-builtin-admin-workflow-ping:Canton.Internal.Ping:Ping', {
      id: 'ping',
      initiator: party,
      responder: party,
    });
    await Promise.allSettled([
      history(ledger, { party, interfaces: [], templates: [] }, 0, await ledger.end()),
      ledger.submit({ commandId: 'command', actAs: party, commands: [ping] }),
      ledger.ensureParty('newcomer'),
    ]);
  });
}

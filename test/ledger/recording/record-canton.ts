/** Run by `scripts/record-canton`, and not by `npm test`. */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { onCanton, startTestLedger, type TestLedger } from '../../support/ledger.js';
import { recordOutage, recordRaces } from './mishaps.js';
import { recordLive, writeFixture } from './record.js';

const outageUrl = process.env.CANTON_OUTAGE_URL;

let nodes: TestLedger;
beforeAll(async () => {
  expect(onCanton, 'CANTON_URL must name a real participant').toBe(true);
  nodes = await startTestLedger();
});
afterAll(() => nodes?.close());

test('story', async () => writeFixture('story', await recordLive(nodes.provider)));
test('races', async () => writeFixture('races', await recordRaces(nodes.provider)));
test.runIf(outageUrl)('outage', async () => writeFixture('outage', await recordOutage(outageUrl)));

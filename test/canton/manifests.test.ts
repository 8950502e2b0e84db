/** The manifests in schemas/capabilities are written by hand. They may narrow the Daml types, but not differ from them. */
import { beforeAll, describe, expect, test } from 'vitest';
import { loadCapabilities } from '../../src/bridge/capabilities.js';
import { draftManifests } from '../../src/bridge/import/manifests.js';
import { Types } from '../../src/bridge/model.js';
import { readDar } from '../../src/ledger/dar/dar.js';
import { runCli } from '../support/cli.js';
import { onCanton } from '../support/ledger.js';
import { darPath } from './support.js';

const path = darPath('daml/capabilities', 'canton-a2a-capabilities');
const builtIn = loadCapabilities().ofRole({ template: Types.agentRole });

/** What a schema says about the Daml type, without the descriptions and the narrower limits. */
function typeOf({ type, 'x-daml': daml, properties, required = [], items, additionalProperties }) {
  const fields = properties && Object.entries(properties).map(([name, field]) => [name, typeOf(field)]);
  return {
    type: daml ?? (type === 'string' ? 'Text' : type),
    ...(fields && { fields: Object.fromEntries(fields), required: required.toSorted(), additionalProperties }),
    ...(items && { items: typeOf(items) }),
  };
}

describe.runIf(onCanton)('the built-in manifests and the compiled model', () => {
  let dar;
  let drafts;
  beforeAll(async () => {
    dar = await readDar(path);
    drafts = draftManifests(dar, () => false);
  });

  test('have the same capabilities, and the import has no doubt about any', () => {
    const ids = (all) => all.map(({ manifest }) => manifest.id).sort();
    expect(ids(drafts)).toEqual(ids(builtIn));
    expect(drafts.flatMap(({ fillIn, warnings }) => [...fillIn, ...warnings])).toEqual([]);
  });

  test.each(builtIn.map(({ manifest }) => manifest))('agree on $id', (ours) => {
    const { manifest } = drafts.find((draft) => draft.manifest.id === ours.id);
    expect(ours.role).toBe(manifest.role);
    expect({ ...ours.request, batchTag: undefined }).toEqual(manifest.request);
    expect({ ...ours.record, batchTag: undefined }).toEqual(manifest.record);
    expect(typeOf(ours.input)).toEqual(typeOf(manifest.input));
    expect(typeOf(ours.output)).toEqual(typeOf(manifest.output));
  });

  test('agree on the constructors of the batch choices', () => {
    const casesOf = (name) => {
      const type = { packageId: dar.mainPackageId, id: `canton-a2a-capabilities:CantonA2A.${name}`, args: [] };
      return dar.definitionOf(type).fields.map((each) => each.name);
    };
    const tags = (step) => builtIn.map(({ manifest }) => manifest[step].batchTag).sort();
    expect(tags('request')).toEqual(casesOf('Role:Input').sort());
    expect(tags('record')).toEqual(casesOf('Delivery:Completion').sort());
  });

  test('need no import', async () => {
    const { code, stderr } = await runCli(['capability', 'import', path]);
    expect([code, stderr]).toEqual([1, expect.stringContaining('are built in already')]);
  });
});

/** Replaces what differs from run to run, so that two recordings can be compared. Scrubbing twice changes nothing. */

const OFFSETS = new Set(['offset', 'completionOffset', 'beginExclusive', 'endInclusive', 'activeAtOffset']);
const FIXED = { submissionId: 'submission-id', updateId: 'update-id', correlationId: 'correlation-id' };
const LONGEST_TEXT = 2000;
/** The story writes its own times in this year, and they must come back as they were sent. */
export const STORY_YEAR = 2020;

export function createScrubber() {
  const offsets = new Map<number, number>();
  const contracts = new Map<string, number>();
  const numberOf = (seen, value) => seen.get(value) ?? seen.set(value, seen.size + 1).size;

  function scrubText(text: string): string {
    if (text.length > LONGEST_TEXT) return `${scrubText(text.slice(0, LONGEST_TEXT / 4))}…`;
    return text
      .replace(/\b00[0-9a-f]{80,}/g, (id) => `contract-${numberOf(contracts, id)}`)
      .replace(/::1220[0-9a-f]+(\.\.\.)?/g, '::namespace')
      .replace(/\b[0-9a-f]{64}(?=:)/g, 'package-id')
      .replace(/\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{32}\b/g, 'id')
      .replace(/(?<=[a-z])-[0-9a-f]{10}\b/g, '')
      .replace(new RegExp(`\\b(?!${STORY_YEAR})\\d{4}-\\d\\d-\\d\\d(T[\\d:.]+Z)?`, 'g'), (_, time) =>
        time ? '2000-01-01T00:00:00Z' : '2000-01-01',
      );
  }

  return function scrub(value, key = '') {
    if (Array.isArray(value)) return value.map((item) => scrub(item));
    if (value && typeof value === 'object') {
      // Offsets and contracts are numbered as they are met, so the order of the keys must not matter.
      const entries = Object.entries(value).filter(([, field]) => field !== undefined);
      entries.sort(([a], [b]) => (a < b ? -1 : 1));
      return Object.fromEntries(entries.map(([name, field]) => [scrubText(name), scrub(field, name)]));
    }
    if (typeof value === 'number') return OFFSETS.has(key) ? numberOf(offsets, value) : value;
    if (typeof value !== 'string') return value;
    if (/packageId$/i.test(key)) return 'package-id';
    if (key === 'synchronizerId' || key === 'participantId') return `${key.slice(0, -2)}::namespace`;
    return Object.hasOwn(FIXED, key) ? FIXED[key] : scrubText(value);
  };
}

/**
 * Scores use only the agent and the query. A measure such as BM25 uses the whole collection, so an order would
 * tell of agents that the caller cannot see, and would shift between pages.
 */
import { stemmer } from 'stemmer';
import type { Agent } from '../agent.js';

export interface QueryWord {
  /** Matches the start of a word. Absent where the word is too short to tell much. */
  prefix?: string;
  stem: string;
}

/** An agent's distinct words and stems, each with a space on both sides, for each of `WEIGHTS`. */
export type Text = string[];

/** Of the name and id; of skill names and tags; of descriptions and the owner's name. */
const WEIGHTS = [10, 6, 2];
const MAX_WORDS_PER_FIELD = 500;
const MAX_WORD_LENGTH = 40;
const MIN_PREFIX_LENGTH = 3;
const MAX_QUERY_WORDS = 12;

/** Scripts that are written without spaces count each character as a word. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}\p{M}])+/gu;
const HUMP = /(\p{Ll})(?=\p{Lu})/gu;
const ACCENT = /[\u0300-\u036f]/g;
const STOP_WORDS = new Set(
  'a an and are as at be by can do for from i in is it me my of on or that the to with'.split(' '),
);

function wordsOf(text: string): string[] {
  const words = text.normalize('NFKD').replace(ACCENT, '').toLowerCase().match(WORD) ?? [];
  return [...new Set(words.map((word) => word.slice(0, MAX_WORD_LENGTH)))];
}

export function textOf({ name, agentId, description, owner, skills, tags }: Agent): Text {
  const fields = [
    [name, agentId],
    [...tags, ...skills.flatMap((skill) => [skill.id, skill.name])],
    [owner.split('::')[0], description, ...skills.map((skill) => skill.description)],
  ];
  return fields.map((field) => {
    const text = field.join(' ');
    // Skill and tool names are often written as one word, like `getQuote`.
    const words = wordsOf(`${text} ${text.replace(HUMP, '$1 ')}`).slice(0, MAX_WORDS_PER_FIELD);
    return ['', ...new Set([...words, ...words.map(stemmer)]), ''].join(' ');
  });
}

export const termsOf = (text: Text): string[] => text.flatMap((field) => field.split(' ')).filter(Boolean);

export function parseQuery(query: string): QueryWord[] {
  const words = wordsOf(query);
  const telling = words.filter((word) => !STOP_WORDS.has(word));
  return (telling.length > 0 ? telling : words)
    .slice(0, MAX_QUERY_WORDS)
    .map((word) => ({ stem: stemmer(word), prefix: word.length >= MIN_PREFIX_LENGTH ? word : undefined }));
}

/** Scores from 1 to 100, or 0 for no match. The start of a word counts half. */
export function createScorer(words: QueryWord[], match: 'all' | 'any'): (text: Text) => number {
  const needles = words.map(({ stem, prefix }) => ({ whole: ` ${stem} `, start: prefix && ` ${prefix}` }));
  const most = words.length * WEIGHTS.reduce((sum, weight) => sum + weight);
  return (text) => {
    let total = 0;
    for (const { whole, start } of needles) {
      const before = total;
      for (let index = 0; index < WEIGHTS.length; index++) {
        const [field, weight] = [text[index] as string, WEIGHTS[index] as number];
        if (field.includes(whole)) total += weight;
        else if (start && field.includes(start)) total += weight / 2;
      }
      if (total === before && match === 'all') return 0;
    }
    return Math.ceil((100 * total) / most);
  };
}

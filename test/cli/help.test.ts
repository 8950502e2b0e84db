import { expect, it } from 'vitest';
import { createProgram } from '../../src/cli/program.js';

const treeOf = (command, path = []) => [
  [path.join(' '), command],
  ...command.commands.flatMap((each) => treeOf(each, [...path, each.name()])),
];
const commands = treeOf(await createProgram());

function examplesOf(command) {
  let text = '';
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return [...text.matchAll(/^ {2}canton-a2a (.*)$/gm)].map(([, line]) => line);
}

/** Resolves to the commands that the line would run. */
async function parse(line) {
  const words = [...line.matchAll(/'(.*?)'|"(.*?)"|(\S+)/g)].map(([, a, b, c]) => a ?? b ?? c);
  const program = await createProgram(words[0]);
  const ran = [];
  for (const [path, command] of treeOf(program)) {
    command.exitOverride();
    if (command.commands.length === 0) command.action(() => void ran.push(path));
  }
  await program.parseAsync(words, { from: 'user' });
  return ran;
}

it('shows examples in every help', () => {
  expect(commands.filter(([, command]) => examplesOf(command).length === 0).map(([path]) => path)).toEqual([]);
});

it.each(commands.filter(([, command]) => command.commands.length === 0))(
  '%s takes its own examples, and --json',
  async (path, command) => {
    for (const line of examplesOf(command)) expect(await parse(line)).toEqual([path]);
    expect(command.options.map(({ long }) => long)).toContain('--json');
  },
);

/** What each command's help ends with. A test holds every line to the command's own options. */
import type { Command } from 'commander';

/** A command that has subcommands shows the first example of each. */
const EXAMPLES: Record<string, string[]> = {
  dev: ['', '--expose mine=http://localhost:9999', '--port 0 --json'],
  serve: ['--config gateway.yaml'],
  doctor: ['--config worker.yaml', '--json'],
  expose: [
    'http://fx.internal:9999 --id fx --consumer PARTY --config worker.yaml',
    'http://pay.internal --id pay --capability settlement --cap "1000000 USD" --opaque',
  ],
  'agents list': ['-q settlement', '--json'],
  'agents show': ['settlement'],
  'agents mine': ['--config worker.yaml'],
  'agents update': ['fx --consumer PARTY --fee "0.25 USD"', 'fx --only PARTY --max-per-day 500'],
  'agents retire': ['fx'],
  'agents cancel': ['TASK --reason "The market is closed."'],
  'agents dispute': ['TASK --reason "The input was not ours."'],
  send: [
    `settlement --data '{"amount": "1250.50", "currency": "USD"}' --message-id pay-42`,
    'mine "Hello" --json',
    'mine "In euros" --task TASK',
  ],
  'tasks list': ['--state failed'],
  'tasks get': ['TASK --json'],
  'tasks follow': ['TASK'],
  'tasks cancel': ['TASK'],
  'tasks confirm': ['TASK'],
  'tasks dispute': ['TASK --reason "The price was stale."'],
  'tasks reconcile': ['--config worker.yaml'],
  'tasks result': ['TASK --config worker.yaml'],
  'tasks release': ['TASK --config worker.yaml'],
  'tasks decline': ['TASK --config worker.yaml'],
  'tasks dismiss': ['TASK --config worker.yaml'],
  watch: ['PARTY --json', 'PARTY --once --template canton-a2a-capabilities:CantonA2A.Role:AgentRole'],
  trace: ['TRACE_ID', 'TRACE_ID --csv'],
  'keys list': ['--config gateway.yaml'],
  'keys create': ['PARTY --subject treasury --expires 90d', 'PARTY --skill settlement --per-day "50000 USD"'],
  'keys rotate': ['KEY_ID --grace-seconds 3600'],
  'keys revoke': ['KEY_ID'],
  'keys usage': ['--by subject'],
  'keys audit': ['--limit 20'],
  'ledger upload': ['first.dar second.dar'],
  'ledger parties list': [''],
  'ledger parties allocate': ['bank-c --user-id gateway'],
  'ledger rights list': ['gateway'],
  'ledger rights grant': ['gateway --act-as PARTY'],
  'ledger rights revoke': ['gateway --read-as PARTY'],
  'ledger identity-providers list': [''],
  'ledger identity-providers create': ['sso --issuer https://sso.example --jwks-url https://sso.example/jwks'],
  'ledger identity-providers update': ['sso --active no'],
  'ledger identity-providers delete': ['sso'],
  'store backup': ['backups/monday --config gateway.yaml'],
  'store restored': ['--config worker.yaml'],
  'capability import': ['nav-example-1.0.0.dar --out capabilities'],
};

const pathOf = (command: Command): string =>
  command.parent?.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();

function examplesOf(command: Command): string[] {
  const path = pathOf(command);
  const own = (EXAMPLES[path] ?? []).map((rest) => `canton-a2a ${path} ${rest}`.trimEnd());
  return [...own, ...command.commands.flatMap((each) => examplesOf(each).slice(0, 1))];
}

export function addExamples(command: Command): void {
  command.addHelpText('after', () => ['\nExamples:', ...examplesOf(command)].join('\n  '));
  command.commands.forEach(addExamples);
}

import { Command, InvalidArgumentError } from 'commander';
import type { Finding } from '../doctor/findings.js';
import { type ConfigOptions, withConfig } from '../options.js';
import { print, printJson, shortParty } from '../output.js';
import { showProgress } from '../progress.js';

function seconds(text: string): number {
  if (Number(text) > 0 && Number(text) <= 600) return Number(text);
  throw new InvalidArgumentError('Expected seconds, up to 600.');
}

function printFindings(findings: Finding[]): void {
  const oneLine = (text: string) => text.replace(/\s+/g, ' ');
  for (const [index, { network, status, check, subject, message, fix }] of findings.entries()) {
    if (network && network !== findings[index - 1]?.network) print(`\nNetwork ${network}`);
    print(
      `${status.toUpperCase().padEnd(8)}${oneLine(`${check}${subject ? ` ${shortParty(subject)}` : ''}: ${message}`)}`,
    );
    if (fix) print(`        Fix: ${oneLine(fix)}`);
  }
  const count = (wanted: string) => findings.filter(({ status }) => status === wanted).length;
  print(
    `\n${count('ok')} passed, ${count('fail')} failed, ${count('warn')} with a warning, ${count('skipped')} skipped.`,
  );
}

export const doctorCommand = (): Command =>
  withConfig(new Command('doctor').description('check a set-up without changing it, and say how to mend each fault'))
    .option('--timeout <seconds>', 'how long to wait for each answer', seconds, 10)
    .addHelpText('after', '\nThe exit code is 1 if a check failed, and 0 if there were only warnings.')
    .action(async (options: ConfigOptions & { timeout: number }) => {
      showProgress('Checking');
      const findings = await (await import('../doctor/doctor.js')).examine(options);
      const ok = findings.every(({ status }) => status !== 'fail');
      if (options.json) printJson({ ok, findings });
      else printFindings(findings);
      // A look-up or a connection that was given up on would keep the process alive.
      process.stdout.write('', () => process.exit(ok ? 0 : 1));
    });

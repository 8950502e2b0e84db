/** Runs the built command as users do. `npm test` builds it first. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export const runCli = (args: string[], options = {}) =>
  new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    execFile(process.execPath, [MAIN, ...args], { maxBuffer: 1 << 26, ...options }, (error, stdout, stderr) =>
      resolve({ code: Number(error?.code ?? 0), stdout, stderr }),
    );
  });

/** Starts `dev` or `serve`, and resolves to the JSON that it prints when ready. */
export async function startCli(args: string[], options = {}) {
  const child = spawn(process.execPath, [MAIN, ...args, '--json'], { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  const closed = once(child, 'close');
  const early = closed.then(() => Promise.reject(new Error(`canton-a2a ${args[0]} ended early: ${stderr}`)));
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), early]);
  return {
    ...JSON.parse(line),
    pid: child.pid,
    stderr: () => stderr,
    /** Resolves to the exit code. */
    async stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return (await closed)[0];
    },
  };
}

/** One `canton-a2a serve` process under a supervisor, which starts it again whenever it ends. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAIN } from '../support/cli.js';

const RESTART_MS = 50;

export function supervise(configFile, logFile) {
  let child;
  let ended;
  let url;
  let holds = 0;
  let isOver = false;
  let crashes = 0;

  async function keepRunning() {
    for (; !isOver; await sleep(RESTART_MS)) {
      if (holds > 0) continue;
      child = spawn(process.execPath, [MAIN, 'serve', '--json', '--config', configFile]);
      ended = once(child, 'close');
      child.stderr.on('data', (chunk) => appendFileSync(logFile, chunk));
      createInterface(child.stdout).once('line', (line) => {
        url = JSON.parse(line).localUrl;
      });
      const [code, signal] = await ended;
      url = undefined;
      if (code) crashes++;
      appendFileSync(
        logFile,
        `${JSON.stringify({ time: Date.now(), msg: `supervisor: ended by ${signal ?? code}` })}\n`,
      );
    }
  }
  const running = keepRunning();

  async function kill(signal = 'SIGKILL') {
    child.kill(signal);
    await ended;
  }

  return {
    logFile,
    /** Absent while it is not listening. */
    url: () => url,
    process: () => child,
    ended: () => ended,
    /** How often it ended by itself, with an error. */
    crashes: () => crashes,
    kill,
    /** Kills it, and keeps it down during `work`. */
    async whileDown(work) {
      holds++;
      await kill();
      await work();
      holds--;
    },
    async close() {
      isOver = true;
      await kill();
      await running;
    },
  };
}

// Child processes that end with their parent, and waiting on conditions.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const running = new Set();
const home = mkdtempSync(join(tmpdir(), 'nodevip-home-'));
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

/** Only PATH is inherited, so the user's kubeconfig and settings cannot reach a child. */
const isolated = (env) => ({ PATH: process.env.PATH, HOME: home, ...env });

/** Starts a program. `stdout` and `stderr` grow as it runs; `exited` gives its exit code or signal. */
export function start(command, args, { env, input, cwd } = {}) {
  const child = spawn(command, args, { env: isolated(env), cwd });
  running.add(child);
  const handle = {
    pid: child.pid,
    stdout: '',
    stderr: '',
    isRunning: () => running.has(child),
    exited: once(child, 'close').then(([code, signal]) => {
      running.delete(child);
      return code ?? signal;
    }),
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return handle.exited;
    },
  };
  child.stdout.setEncoding('utf8').on('data', (text) => (handle.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (handle.stderr += text));
  // A program may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  return handle;
}

/** Runs a program to its end. */
export async function run(command, args, options) {
  const handle = start(command, args, options);
  const code = await handle.exited;
  return { code, stdout: handle.stdout, stderr: handle.stderr };
}

/** Like `run`, but throws unless the program succeeds. */
export async function mustRun(command, args, options) {
  const result = await run(command, args, options);
  if (result.code !== 0) {
    throw new Error(
      `${command} ${args.join(' ')} exited with ${result.code}\n${result.stderr}${result.stdout}`,
    );
  }
  return result;
}

/** Polls until `check` gives something truthy, and returns that. A throw counts as "not yet". */
export async function until(what, check, { timeoutMs = 60_000, intervalMs = 50 } = {}) {
  const deadline = Date.now() + timeoutMs;
  let lastError;
  do {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      lastError = error;
    }
    await sleep(intervalMs);
  } while (Date.now() < deadline);
  throw new Error(`Timed out waiting for ${what}${lastError ? `: ${lastError.message}` : ''}`);
}

/** A port below the ephemeral range, so that no outgoing connection takes it before it is used. */
export async function freePort() {
  // Above the ports of the suites' Services, since direct gives none the API server's.
  const port = 25_001 + Math.floor(Math.random() * 4999);
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
  } catch {
    return freePort();
  }
  await once(server.close(), 'close');
  return port;
}

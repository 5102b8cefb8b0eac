// Only netlink shows the flag that marks kube-vip's IPv4 addresses, and Node cannot speak it. So the agent asks iproute2.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { PlainError } from '../kube/errors.ts';
import { messageOf, quote } from '../model/text.ts';

/** kube-proxy's IPVS interface has an entry for every Service. */
const LIMITS = { maxBuffer: 32 * 1024 * 1024, timeout: 10_000 };

/** The entries that `ip -json ARGS` prints. None if it fails in a way that `meansNone` matches. */
export async function ipJson<Entry>(args: string[], meansNone?: RegExp): Promise<Entry[]> {
  try {
    const { stdout, stderr } = await promisify(execFile)('ip', ['-json', ...args], LIMITS);
    // ip still exits 0, and an address that it skipped would look free to kube-vip.
    if (stderr.includes('Dump was interrupted')) throw new Error('the host changed during the reading');
    return JSON.parse(stdout.trim() || '[]') as Entry[];
  } catch (error) {
    if (meansNone?.test(messageOf(error))) return [];
    const why = quote(messageOf(error).trim(), 200);
    throw new PlainError(
      `"ip -json ${args.join(' ')}" failed: ${why}. The agent needs Linux, with iproute2 on the PATH.`,
    );
  }
}

// What a running process has used, on Linux.
import { readFileSync } from 'node:fs';

const statusMiB = (pid, field) =>
  new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;

/** The kernel's high-water mark, which misses no spike. */
export const peakMiB = ({ pid }) => statusMiB(pid, 'VmHWM');

/** What a second copy of the process would add. */
export const privateMiB = ({ pid }) => statusMiB(pid, 'RssAnon');

/** Pages of Node's own files, which every process of one image shares. */
export const sharedMiB = ({ pid }) => statusMiB(pid, 'RssFile');

/** In hundredths of a second, over all threads. */
export function cpuTicks({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15);
  return Number(user) + Number(system);
}

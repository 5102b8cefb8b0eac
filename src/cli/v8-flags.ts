// Set here, and not in the image, so that they hold however the executable is started.
import { setFlagsFromString } from 'node:v8';

const SMALL_HEAP = [
  // V8 would grow its young generation to 48 MiB under load, although nothing of a review outlives it.
  '--semi-space-growth-factor=1',
  // A young generation that small is collected sooner by one thread than by waking others.
  '--no-parallel-scavenge',
  // It would also let the garbage of a large list reach several times the live heap.
  '--heap-growing-percent=40',
];

/** Nobody waits on a controller as on a review. Without V8's optimizers it takes 20 MiB less, and a sixth more CPU time. */
const CONTROLLER = [...SMALL_HEAP, '--no-maglev', '--no-turbofan'];

const BY_COMMAND = new Map([
  ['serve', SMALL_HEAP],
  // Every node runs one, and it mostly sleeps. These take its private memory down by a further fifth.
  ['agent', [...CONTROLLER, '--no-sparkplug', '--optimize-for-size']],
  // Whoever waits at a terminal would rather have the time.
  ...['status', 'explain', 'probe', 'certs'].map((command): [string, string[]] => [command, []]),
]);

export function tuneV8(command: string): void {
  for (const flag of BY_COMMAND.get(command) ?? CONTROLLER) setFlagsFromString(flag);
}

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

/** A controller's bursts are too short to repay V8's slowest compiler, which takes 6 MiB. */
const CONTROLLER = [...SMALL_HEAP, '--no-turbofan'];

const BY_COMMAND = new Map([
  ['serve', SMALL_HEAP],
  // Every node runs one, and it mostly sleeps. These take a quarter off its private memory.
  ['agent', [...CONTROLLER, '--no-maglev', '--no-sparkplug', '--optimize-for-size']],
  // Whoever waits at a terminal would rather have the time.
  ...['status', 'explain', 'probe', 'certs'].map((command): [string, string[]] => [command, []]),
]);

export function tuneV8(command: string): void {
  for (const flag of BY_COMMAND.get(command) ?? CONTROLLER) setFlagsFromString(flag);
}

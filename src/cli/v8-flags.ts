// Set here, and not in the image, so that they hold however the executable is started. docs/performance.md has the gains.
import { setFlagsFromString } from 'node:v8';

const SMALL_HEAP = [
  // V8 would grow its young generation to 48 MiB under load, although nothing of a review outlives it.
  '--semi-space-growth-factor=1',
  // A young generation that small is collected sooner by one thread than by waking others.
  '--no-parallel-scavenge',
  // It would also let the garbage of a large list reach several times the live heap.
  '--heap-growing-percent=40',
  // The threads of this middle compiler keep the memory that they used.
  '--no-maglev',
];

const BY_COMMAND = new Map([
  // Whoever waits for a report would rather have the time.
  ['status', []],
  ['explain', []],
  // Every node runs one, and none of its code is hot enough to repay a compiler.
  ['agent', [...SMALL_HEAP, '--no-turbofan', '--no-sparkplug', '--optimize-for-size']],
]);

export function tuneV8(command: string): void {
  for (const flag of BY_COMMAND.get(command) ?? SMALL_HEAP) setFlagsFromString(flag);
}

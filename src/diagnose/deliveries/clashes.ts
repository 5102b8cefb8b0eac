// Which Services are on the same address, port and protocol, whoever gave them the address.
import { announcedValue, conflictsOf, occupy } from '../../ports/conflicts.ts';
import { PortIndex } from '../../ports/port-index.ts';
import type { Policy } from '../../model/policy.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';

/** A Service with a thousand ports must not fill the report. */
const MAX_CLASHES = 5;

export class Clashes {
  readonly #all = new PortIndex();
  readonly #ours = new PortIndex();
  readonly #policy: Policy;

  /** `wanted` has the Services that we give a value, which may be from a file. */
  constructor({ services, policy }: Snapshot, wanted: ReadonlyMap<ListedService, string>) {
    this.#policy = policy;
    for (const service of services) occupy(this.#all, service, announcedValue(service, policy));
    for (const [service, value] of wanted) {
      occupy(this.#all, service, value);
      occupy(this.#ours, { ...service, externalIps: [] }, value);
    }
  }

  /** Of a Service that gets `value` from us, with any other. Without one, of someone else's Service with ours. */
  of(service: ListedService, value?: string): string[] {
    const theirs = (): string => [announcedValue(service, this.#policy), ...service.externalIps].join();
    return conflictsOf(value ? this.#all : this.#ours, service, value || theirs(), MAX_CLASHES).map(
      ({ port, address, other }) => `port ${port} on ${address} is also used by ${other}`,
    );
  }
}

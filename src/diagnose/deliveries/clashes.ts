// Which Services are on the same address, port and protocol, whoever gave them the address.
import { announcedValue, ConflictIndex } from '../../ports/conflicts.ts';
import { keyOf } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';

/** A Service with a thousand ports must not fill the report. */
const MAX_CLASHES = 5;

/** kube-proxy serves spec.externalIPs too. */
const withExternalIps = ({ externalIps }: ListedService, value: string | undefined): string =>
  externalIps.length > 0 ? [value ?? [], ...externalIps].flat().join(',') : (value ?? '');

export class Clashes {
  readonly #all = new ConflictIndex();
  readonly #ours = new ConflictIndex();
  readonly #policy: Policy;

  /** `wanted` has the Services that we give a value, which may be from a file. */
  constructor({ services, policy }: Snapshot, wanted: ReadonlyMap<ListedService, string>) {
    this.#policy = policy;
    for (const service of services) this.#all.update(keyOf(service), this.#occupied(service), service.ports);
    for (const [service, value] of wanted) {
      this.#all.update(keyOf(service), withExternalIps(service, value), service.ports);
      this.#ours.update(keyOf(service), value, service.ports);
    }
  }

  /** Of a Service that gets `value` from us, with any other. Without one, of someone else's Service with ours. */
  of(service: ListedService, value?: string): string[] {
    const [index, addresses] = value ? [this.#all, value] : [this.#ours, this.#occupied(service)];
    const messages: string[] = [];
    // One other Service for each port, so that the report grows with the Services and not with their pairs.
    for (const { port, address, other } of addresses
      ? index.conflicts(keyOf(service), addresses, service.ports)
      : [])
      if (messages.push(`port ${port} on ${address} is also used by ${other}`) === MAX_CLASHES) break;
    return messages;
  }

  #occupied(service: ListedService): string {
    return withExternalIps(service, announcedValue(service, this.#policy));
  }
}

import { keyOf } from '../../model/names.ts';
import type { DirectPolicy } from '../plan/policy.ts';
import { hasTheirAddresses, type DirectService } from '../plan/service.ts';
import { companionOf } from './companion.ts';

const union = (a: readonly string[], b: readonly string[]): string[] => [...new Set([...a, ...b])];

/**
 * A port is still new while the companion lacks it. The owner's status may record it, or be empty, before the companion
 * has lost an address, and that address would then seem to have had the port all along.
 */
function addedTo(owner: DirectService, companion: DirectService): DirectService['addedPorts'] {
  if (hasTheirAddresses(owner)) return undefined;
  const followed = new Set(companion.ports);
  return new Set(owner.ports.filter((port) => owner.addedPorts?.has(port) || !followed.has(port)));
}

/** Which Service has which companion. To plans and claims, the two are one Service. */
export class Pairs {
  /** By the owner's key: why its companion cannot be kept, or null once it can again. Only the controller knows. */
  readonly obstacles = new Map<string, string | null>();
  readonly #policy: DirectPolicy;
  readonly #stored = new Map<string, DirectService>();
  #companions = 0;

  constructor(policy: DirectPolicy) {
    this.#policy = policy;
  }

  /** Takes in a change. Gives, by key, what plans and claims are to see of the Services that it concerns. */
  set(key: string, service: DirectService | undefined): [string, DirectService | undefined][] {
    const previous = this.#stored.get(key);
    const owners = new Set(
      [previous, service].flatMap((version) => (version && this.ownerOf(version)) ?? []),
    );
    this.#companions += Number(service?.link !== undefined) - Number(previous?.link !== undefined);
    if (service) this.#stored.set(key, service);
    else this.#stored.delete(key);
    const named = service ?? previous;
    const companion = named && this.#atCompanionsName(named);
    const others = companion ? [...owners, companion] : [...owners];
    return [
      [key, service && this.#seen(service)],
      ...others.map((other): [string, DirectService | undefined] => [keyOf(other), this.#seen(other)]),
    ];
  }

  /** kube-proxy serves a companion that has lost its owner until we have removed it, so it occupies its ports. */
  #seen(service: DirectService): DirectService | undefined {
    if (!service.link) return this.joined(service);
    return service.ingress.length > 0 && !this.ownerOf(service) ? service : undefined;
  }

  #atCompanionsName(owner: DirectService): DirectService | undefined {
    if (this.#companions === 0) return undefined;
    const stored = this.#stored.get(keyOf(companionOf(owner, this.#policy)));
    return stored?.link && stored;
  }

  ownerOf({ namespace, link }: DirectService): DirectService | undefined {
    const owner = link?.ownerName ? this.#stored.get(keyOf({ namespace, name: link.ownerName })) : undefined;
    return owner?.uid === link?.ownerUid && !owner?.link ? owner : undefined;
  }

  companionOf(owner: DirectService): DirectService | undefined {
    const stored = this.#atCompanionsName(owner);
    return stored?.link?.ownerUid === owner.uid ? stored : undefined;
  }

  /** A port that the owner has dropped stays occupied until its companion has followed. */
  joined(owner: DirectService): DirectService {
    const companion = this.companionOf(owner);
    if (!companion?.ingress.length) return owner;
    const current = new Set(owner.ports);
    return {
      ...owner,
      ingress: union(owner.ingress, companion.ingress),
      addedPorts: addedTo(owner, companion),
      droppedPorts: union(
        owner.droppedPorts,
        companion.ports.filter((port) => !current.has(port)),
      ),
      nodePorts: union(owner.nodePorts, companion.nodePorts),
    };
  }
}

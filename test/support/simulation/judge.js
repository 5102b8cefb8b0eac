// Checks every write to a Service against what was true and what its writer had been told. It uses none of src/.
import { valueOf } from '../../../dev/objects.js';

export const SELECTOR = 'nodevip.io/node-selector';
export const EXTRA_IPS = 'nodevip.io/extra-ips';
const GUARD_MEMORY_MS = 30_000;

/** No address is used twice. Each names its Node, and counts up. */
export const addressFor = (node, serial) => `11.${node}.${serial >> 8}.${serial & 255}`;
export const nodeOf = (address) => address.split('.')[1];
export const serialOf = (address) => address.split('.')[2] * 256 + Number(address.split('.')[3]);
export const addressesOf = (node, type) =>
  (node?.status.addresses ?? []).filter((entry) => entry.type === type).map(({ address }) => address);
const listed = (service) => (service && valueOf(service)?.split(',')) ?? [];
const ofNodes = (service) => listed(service).filter((address) => address.startsWith('11.'));
const selectorOf = (service) => service?.metadata.annotations?.[SELECTOR];

export class Judge {
  faults = [];
  writes = 0;
  /** Every address that was ever made an InternalIP, with the time. */
  guardedAt = new Map();
  #store;
  #allowsHolding;
  /** By link: the Nodes as last told, when, until when each address is guarded, and which restore it knows of. */
  #told = new Map();
  /** By Service: when it was made, the newest serial listed for each Node, and dead addresses that have left. */
  #past = new Map();
  #restores = 0;

  /** A Node that is held for flapping keeps an older address on purpose, so `allowsHolding` leaves order unjudged. */
  constructor(store, allowsHolding) {
    [this.#store, this.#allowsHolding] = [store, allowsHolding];
  }

  join(link) {
    this.#told.set(link, { nodes: new Map(), at: 0, guards: new Map(), restores: this.#restores });
  }

  leave(link) {
    this.#told.get(link).isGone = true;
  }

  /** The cluster itself has gone backwards, and the values must follow it. */
  restored() {
    this.#restores++;
    this.#past.clear();
  }

  hears(link, { type, object }) {
    const [told, { name }] = [this.#told.get(link), object.metadata];
    const until = type === 'DELETED' ? 0 : Date.now() + GUARD_MEMORY_MS;
    for (const address of addressesOf(told.nodes.get(name), 'InternalIP')) told.guards.set(address, until);
    told.at = Date.now();
    if (type !== 'DELETED') {
      told.nodes.set(name, object);
      for (const address of addressesOf(object, 'InternalIP')) told.guards.set(address, Infinity);
      return;
    }
    told.nodes.delete(name);
    for (const address of told.guards.keys()) if (`n${nodeOf(address)}` === name) told.guards.delete(address);
  }

  /** Gives the function that takes the list's Nodes. */
  listBegins(link) {
    const [told, restores] = [this.#told.get(link), this.#restores];
    return (nodes) => {
      for (const [name, object] of told.nodes)
        if (!nodes.some(({ metadata }) => metadata.name === name))
          this.hears(link, { type: 'DELETED', object });
      for (const object of nodes) this.hears(link, { object });
      told.restores = restores;
    };
  }

  /** What the writer knows counts as of now. Gives the function to call if the write is stored. */
  writeBegins(link, isReview) {
    const { guards, at, restores } = this.#told.get(link);
    const known = new Set([...guards.keys()].filter((address) => guards.get(address) > Date.now()));
    // The CronJob lists in several calls, and goes on with its older Nodes until the last.
    const isTold = (address) => !link.isCronJob && known.has(address);
    return (old, service) => {
      const { name } = service.metadata;
      const fault = (what) =>
        this.faults.push(`${name}: ${what} (${valueOf(old ?? service)} to ${valueOf(service)})`);
      if (!isReview) this.writes++;
      const past = this.#pastOf(old, service);
      for (const address of listed(service).filter((other) => !listed(old).includes(other))) {
        const wasUnasked = !isReview && at < past.createdAt && this.#isGuardedSince(address, past.createdAt);
        if (isTold(address) || wasUnasked) fault(`guarded ${address} was written`);
      }
      const isSettled = [...this.#told.values()].every(
        (told) => told.isGone || told.restores === this.#restores,
      );
      if (isSettled && restores === this.#restores && !this.#allowsHolding)
        this.#backwards(past, old, service).forEach(fault);
    };
  }

  /** The Services whose value is not what the Nodes now call for. One with no usable Node holds what it had. */
  unconverged() {
    return this.#store.list('services').flatMap((service) => {
      const usable = this.#store.list('nodes').flatMap((node) => this.#gives(node, service));
      const extra = service.metadata.annotations?.[EXTRA_IPS] ?? [];
      const [wanted, found] = [usable.concat(extra), listed(service)].map((list) => list.toSorted().join());
      return usable.length === 0 || wanted === found
        ? []
        : `${service.metadata.name}: ${found}, not ${wanted}`;
    });
  }

  #gives(node, service) {
    const isSelected = [undefined, `zone=${node?.metadata.labels.zone}`].includes(selectorOf(service));
    const guarded = addressesOf(node, 'InternalIP');
    return isSelected ? addressesOf(node, 'ExternalIP').filter((address) => !guarded.includes(address)) : [];
  }

  #nodeWith(address) {
    return this.#store.get('nodes', `n${nodeOf(address)}`);
  }

  #isGuardedSince(address, time) {
    const isGuarded = addressesOf(this.#nodeWith(address), 'InternalIP').includes(address);
    return isGuarded && this.guardedAt.get(address) < time;
  }

  /** Another selector asks another question, so earlier answers no longer count. */
  #pastOf(old, service) {
    const { uid } = service.metadata;
    if (!this.#past.has(uid) || selectorOf(old) !== selectorOf(service))
      this.#past.set(uid, { createdAt: old ? 0 : Date.now(), newest: new Map(), buried: new Set() });
    return this.#past.get(uid);
  }

  #backwards({ newest, buried }, old, service) {
    const [before, after, faults] = [ofNodes(old), ofNodes(service), []];
    for (const address of after.filter((other) => !before.includes(other))) {
      if (buried.has(address) || serialOf(address) < newest.get(nodeOf(address)))
        faults.push(`older ${address} came back`);
      newest.set(nodeOf(address), serialOf(address));
    }
    for (const address of before.filter((other) => !after.includes(other))) {
      const node = this.#nodeWith(address);
      if (!addressesOf(node, 'ExternalIP').includes(address)) buried.add(address);
      else if (
        selectorOf(old) === selectorOf(service) &&
        !this.guardedAt.has(address) &&
        this.#gives(node, service).length > 0
      )
        faults.push(`live ${address} was taken away`);
    }
    return faults;
  }
}

// Checks each of direct's writes, and the state that it comes to rest in. It uses none of src/.
import { givenPorts, ingressOf } from '../../direct.js';
import { addressesOf, nodeOf, SELECTOR, serialOf } from '../judge.js';

/** What listens on every host. The second is on no list. */
export const HOST_PORTS = [22, 2222];

const nameOf = ({ metadata }) => metadata.name;
/** A Service and its companion count as one. */
const ownerOf = (service) => nameOf(service).replace(/-nodevip$/, '');
const isCompanion = (service) => ownerOf(service) !== nameOf(service);
/** kube-proxy serves every port of the spec, whatever the status records. */
const servedPorts = (service) =>
  ingressOf(service).flatMap((address) => service.spec.ports.map(({ port }) => `${address}:${port}`));
/** A companion's status records no ports, and only direct can change them. */
const grantedPorts = (service) => (isCompanion(service) ? servedPorts(service) : givenPorts(service));
/** Without those that an edit has just added or dropped. */
const heldPorts = (service) => grantedPorts(service).filter((port) => servedPorts(service).includes(port));
const portOf = (text) => Number(text.split(':')[1]);

export class Judge {
  faults = [];
  writes = 0;
  /** By port: the Service that had it on every Node first, and never lets it go. */
  holders = new Map();
  #store;
  /** By Service and Node: the newest serial that was published. */
  #newest = new Map();

  constructor(store) {
    this.#store = store;
  }

  /** Unlike the sweeper's judge, this one does not ask what a writer was told. */
  hears() {}

  listBegins() {
    return () => {};
  }

  writeBegins() {
    return (old, service) => {
      this.writes++;
      const fresh = grantedPorts(service).filter((port) => !grantedPorts(old).includes(port));
      const faults = [...this.#backwards(old, service), ...this.#taken(service, fresh, heldPorts)];
      this.faults.push(...faults.map((fault) => `${Date.now()} ms: ${nameOf(service)}: ${fault}`));
    };
  }

  /** An edit can put a Service on any port for a moment, so what is served is judged only at rest. */
  unconverged() {
    return this.#store.list('services').flatMap((service) => {
      const faults = [...this.#taken(service, servedPorts(service), servedPorts), ...this.#astray(service)];
      return faults.map((fault) => `at rest: ${nameOf(service)}: ${fault}`);
    });
  }

  #backwards(old, service) {
    return ingressOf(service).flatMap((address) => {
      if (address.startsWith('10.') || ingressOf(old).includes(address)) return [];
      const key = `${service.metadata.uid} ${nodeOf(address)}`;
      if (serialOf(address) < this.#newest.get(key)) return `older ${address} came back`;
      this.#newest.set(key, serialOf(address));
      return [];
    });
  }

  #others(service) {
    return this.#store.list('services').filter((other) => ownerOf(other) !== ownerOf(service));
  }

  #taken(service, ports, portsOfOther) {
    return ports.flatMap((port) => {
      const holder = this.holders.get(portOf(port));
      const other = this.#others(service).find((each) => portsOfOther(each).includes(port));
      if (HOST_PORTS.includes(portOf(port))) return `${port} is the host's`;
      if (holder && holder !== ownerOf(service)) return `${port} belongs to the earlier ${holder}`;
      return other ? `${port} is given to ${nameOf(other)} too` : [];
    });
  }

  /** It has no dead address, and lacks a live one only where something else is in the way. */
  #astray(service) {
    const { metadata, spec } = service;
    if (metadata.namespace === 'tenant') return [];
    const selector = metadata.annotations?.[SELECTOR];
    const type = isCompanion(service) ? 'InternalIP' : 'ExternalIP';
    const live = this.#store
      .list('nodes')
      .filter((node) => !selector || selector === `zone=${node.metadata.labels.zone}`)
      .flatMap((node) => addressesOf(node, type));
    const used = this.#others(service).flatMap(servedPorts);
    const isFree = (address) => spec.ports.every(({ port }) => !used.includes(`${address}:${port}`));
    const [has, isHolder] = [ingressOf(service), [...this.holders.values()].includes(ownerOf(service))];
    return [
      ...has.filter((address) => !live.includes(address)).map((address) => `dead ${address} stays`),
      ...live
        .filter((address) => !has.includes(address) && (isHolder || isFree(address)))
        .map((address) => `${address} is missing`),
    ];
  }
}

// What the simulation needs of an API server's storage: versions, conflicts, a log of changes, and backups.
import { ApiError } from '../../../src/kube/errors.ts';

const KINDS = ['nodes', 'services', 'endpointslices', 'leases', 'configmaps', 'daemonsets'];

export class Store {
  version = 100;
  /** A watch cannot start before this version. */
  compactedAt = 0;
  log = [];
  #objects = Object.fromEntries(KINDS.map((kind) => [kind, new Map()]));
  #listeners = new Set();

  list(kind) {
    return [...this.#objects[kind].values()];
  }

  get(kind, name) {
    return this.#objects[kind].get(name);
  }

  /** Stored objects are never changed in place, so a backup can share them. */
  put(kind, object) {
    const { name, resourceVersion } = object.metadata;
    const old = this.get(kind, name);
    if (old && resourceVersion !== old.metadata.resourceVersion) throw new ApiError(409, 'it has changed');
    const stored = this.#record(kind, old ? 'MODIFIED' : 'ADDED', object);
    this.#objects[kind].set(name, stored);
    return stored;
  }

  delete(kind, name) {
    this.#record(kind, 'DELETED', this.get(kind, name));
    this.#objects[kind].delete(name);
  }

  compact() {
    this.compactedAt = this.version;
    this.log = [];
  }

  /** Gives the function that restores it. `bump` raises the version, as `etcdutl --bump-revision` does. */
  backUp() {
    const [version, objects] = [this.version, structuredClone(this.#objects)];
    return (bump) => {
      this.#objects = structuredClone(objects);
      this.version = version + bump;
      this.compact();
    };
  }

  /** Gives the function that ends it. */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  #record(kind, type, object) {
    const version = ++this.version;
    const stored = { ...object, metadata: { ...object.metadata, resourceVersion: String(version) } };
    const event = { kind, version, type, object: stored };
    this.log.push(event);
    for (const listener of this.#listeners) listener(event);
    return stored;
  }
}

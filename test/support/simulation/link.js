// One process's connection to the store, in place of KubeClient: slow, lossy and sometimes dead.
import { EventEmitter } from 'node:events';
import { merge } from '../../../dev/objects.js';
import { ApiError, UnreachableError } from '../../../src/kube/errors.ts';
import { withManager } from './managed-fields.js';

const ROUTE =
  /\/(nodes|services|endpointslices|leases|configmaps|daemonsets|events|servicecidrs)(?:\/([^/]+))?(?:\/status)?$/;
const unreachable = (why) => new UnreachableError('the simulation', new Error(why));
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Link extends EventEmitter {
  /** How late watches are, in milliseconds, by kind. */
  lag = {};
  /** The share of writes that are stored but whose reply is lost. */
  loss = 0;
  /** Writes of companions alone: how long each is on its way, and the share that never arrives. */
  companions = {};
  isDown = false;
  isKilled = false;
  #watches = new Set();
  #store;
  #random;
  #judge;

  constructor(store, random, judge) {
    super();
    this.setMaxListeners(0);
    [this.#store, this.#random, this.#judge] = [store, random, judge];
  }

  /** The open watches lose every further event, and look alive until their deadline. */
  stall(kind) {
    for (const watch of this.#watches) if (watch.kind === kind) watch.isStalled = true;
  }

  cut() {
    for (const watch of this.#watches) watch.end(unreachable('connection reset'));
  }

  async get(path, { query = {}, signal } = {}) {
    const [, kind, name] = ROUTE.exec(path);
    if (kind === 'servicecidrs') return { spec: { cidrs: ['10.43.0.0/16'] } };
    if (name) return this.#call(signal, () => this.#find(kind, name));
    const heard = this.#judge.listBegins(this);
    const list = await this.#call(signal, () => ({
      items: this.#store.list(kind),
      metadata: { resourceVersion: String(this.#store.version) },
    }));
    // A list of one only asks for the version.
    if (kind === 'nodes' && query.limit !== '1') heard(list.items);
    return list;
  }

  async create(path, object, { signal } = {}) {
    if (ROUTE.exec(path)[1] === 'events') return object;
    const { name } = object.metadata;
    return this.#write(name, signal, () => {
      if (this.#store.get('services', name)) throw new ApiError(409, 'it exists');
      const metadata = { uid: `uid-${this.#store.version}`, creationTimestamp: new Date().toISOString() };
      return this.#store.put('services', merge(object, { metadata, status: { loadBalancer: {} } }));
    });
  }

  replace(path, object, { signal } = {}) {
    const [, kind, name] = ROUTE.exec(path);
    if (kind === 'services')
      return this.#write(name, signal, () =>
        this.#store.put(kind, { ...object, status: this.#find(kind, name).status }),
      );
    this.identity = object.spec.holderIdentity;
    return this.#call(signal, () => this.#store.put('leases', object));
  }

  delete(path, { preconditions }, { signal } = {}) {
    const [, kind, name] = ROUTE.exec(path);
    return this.#write(name, signal, () => {
      const old = this.#find(kind, name, preconditions.uid);
      if (!old.metadata.finalizers) return this.#store.delete(kind, name);
      return this.#store.put(kind, merge(old, { metadata: { deletionTimestamp: new Date().toISOString() } }));
    });
  }

  async mergePatch(path, patch, { query, signal } = {}) {
    const [, kind, name] = ROUTE.exec(path);
    if (kind === 'events') return patch;
    return this.#write(name, signal, () => {
      const old = this.#find(kind, name, patch.metadata?.uid);
      const patched = merge(old, JSON.parse(JSON.stringify(patch)));
      return this.#store.put(kind, withManager(old, patched, query.fieldManager));
    });
  }

  async #write(name, signal, serve) {
    const judgeWrite = this.#judge.writeBegins(this);
    const { delayMs, loss } = name.endsWith('-nodevip') ? this.companions : {};
    if (delayMs) await wait(delayMs);
    if (loss && this.#random() < loss) throw unreachable('the request was lost');
    const stored = await this.#call(signal, () => {
      const old = this.#store.get('services', name);
      const service = serve();
      if (old && service) judgeWrite(old, service);
      return service;
    });
    if (this.#random() < this.loss) throw unreachable('the reply was lost');
    return stored;
  }

  async stream(path, { query, signal, timeoutMs }, onOpen, onLine) {
    const [[, kind], from] = [ROUTE.exec(path), Number(query.resourceVersion)];
    await this.#call(signal, () => {
      if (from < this.#store.compactedAt) throw new ApiError(410, 'too old resource version');
    });
    signal.throwIfAborted();
    if (from < this.#store.compactedAt) throw unreachable('connection reset');
    onOpen();
    await this.#follow({ kind, from, signal, timeoutMs, seconds: Number(query.timeoutSeconds) }, onLine);
  }

  #follow({ kind, from, signal, timeoutMs, seconds }, onLine) {
    return new Promise((resolve, reject) => {
      let dueAt = 0;
      const inOrder = (deliver) => {
        dueAt = Math.max(dueAt, Date.now() + (this.lag[kind] ?? 0) + this.#latency());
        setTimeout(() => this.#watches.has(watch) && !watch.isStalled && deliver(), dueAt - Date.now());
      };
      const send = (event) => {
        if (event.kind !== kind || event.version <= from) return;
        inOrder(() => {
          if (kind === 'nodes') this.#judge.hears(this, event);
          onLine(JSON.stringify(event));
        });
      };
      const abort = () => watch.end(signal.reason);
      const unsubscribe = this.#store.subscribe(send);
      const timers = [
        setTimeout(() => inOrder(watch.end), seconds * 1000),
        setTimeout(() => {
          watch.end(unreachable('no answer'));
          setImmediate(() => this.emit('silence'));
        }, timeoutMs),
      ];
      const watch = {
        kind,
        end: (error) => {
          this.#watches.delete(watch);
          unsubscribe();
          timers.forEach(clearTimeout);
          signal.removeEventListener('abort', abort);
          return error ? reject(error) : resolve();
        },
      };
      this.#watches.add(watch);
      signal.addEventListener('abort', abort);
      this.#store.log.forEach(send);
    });
  }

  #find(kind, name, uid) {
    const object = this.#store.get(kind, name);
    if (!object) throw new ApiError(404, 'not found');
    if (uid && uid !== object.metadata.uid) throw new ApiError(409, 'it is another object');
    return object;
  }

  /** Mostly quick, now and then slow enough for others to overtake. */
  #latency() {
    return Math.ceil(this.#random() ** 8 * 400);
  }

  async #call(signal, serve) {
    signal?.throwIfAborted();
    await wait(this.#latency());
    if (this.isDown || this.isKilled) throw unreachable('connection refused');
    const result = serve();
    await wait(this.#latency());
    signal?.throwIfAborted();
    return structuredClone(result);
  }
}

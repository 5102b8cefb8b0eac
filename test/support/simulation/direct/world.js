// A cluster in memory, with the real `direct`, its caches and its election running against it.
import pino from 'pino';
import { REPORT } from '../../../../dev/agent.js';
import { loadBalancer, merge, node } from '../../../../dev/objects.js';
import { command } from '../../../../src/cli/commands/direct.ts';
import { readSettings } from '../../../../src/cli/settings/setting.ts';
import { publishContinuously } from '../../../../src/direct/run.ts';
import { Runtime } from '../../../../src/runtime/runtime.ts';
import { directPatch } from '../../direct.js';
import { addressFor } from '../judge.js';
import { Link } from '../link.js';
import { withManager } from '../managed-fields.js';
import { Store } from '../store.js';
import { HOST_PORTS, Judge } from './judge.js';

const log = pino({ level: 'silent' });
const now = () => new Date().toISOString().replace(/\.\d+/, '');

export class World {
  store = new Store();
  replicas = [];
  /** The indexes of the Nodes whose public address is a router's. */
  behindNat = [];
  #random;
  #settings;

  constructor(random, flags) {
    this.#random = random;
    this.#settings = readSettings(command.settings, { flags: { requireAgent: 'true', ...flags }, env: {} });
    this.judge = new Judge(this.store);
  }

  /** Kills the replica in this place, if there is one, and starts another. */
  restart(index) {
    this.replicas[index]?.kill();
    const link = new Link(this.store, this.#random, this.judge);
    const runtime = new Runtime(link, log);
    const killed = new Promise((resolve) => {
      const kill = () => resolve((link.isKilled = true));
      this.replicas[index] = { link, kill };
    });
    void runtime.run(undefined, () => Promise.race([publishContinuously(runtime, this.#settings), killed]));
  }

  /** Its agent has said whether the address is on its interface, as a rented server's is. */
  setNode(index, serial) {
    const address = addressFor(index, serial);
    const listening = [{ address: '::', tcp: HOST_PORTS, udp: [] }];
    const internal = this.behindNat.includes(index) ? [`10.${index}.0.1`] : undefined;
    const own = internal ?? [address];
    const annotations = { [REPORT]: JSON.stringify({ v: 1, own, checked: [address], listening }) };
    const fresh = node(`n${index}`, {
      external: [address],
      ...(internal && { internal }),
      labels: { zone: `z${index % 2}` },
    });
    const old =
      this.store.get('nodes', `n${index}`) ?? merge(fresh, { metadata: { uid: `node-${serial}-${index}` } });
    this.store.put(
      'nodes',
      merge(old, { metadata: { annotations }, status: { addresses: fresh.status.addresses } }),
    );
  }

  setReady(name, isReady) {
    const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime: now() }];
    const old = this.store.get('nodes', name);
    if (old) this.store.put('nodes', merge(old, { status: { conditions } }));
  }

  create(name, namespace, ports, patch = {}) {
    if (this.store.get('services', name)) this.store.delete('services', name);
    const metadata = { namespace, uid: `uid-${this.store.version}`, creationTimestamp: now() };
    const base = {
      metadata,
      spec: { ipFamilies: ['IPv4'], selector: { app: name } },
      status: { loadBalancer: {} },
    };
    this.store.put('services', merge(merge(loadBalancer(name, directPatch(ports)), base), patch));
  }

  /** A write without the right to services/status. The API server empties the status of what is no LoadBalancer. */
  edit(old, patch) {
    const service = merge(old, patch);
    if (service.spec.type !== 'LoadBalancer') service.status = { ...old.status, loadBalancer: {} };
    this.store.put('services', withManager(old, service, 'kubectl'));
  }
}

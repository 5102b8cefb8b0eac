// A cluster in memory, with the real webhook handler, sweeper, caches and election running against it.
import pino from 'pino';
import { merge, node } from '../../../dev/objects.js';
import { command, followCluster } from '../../../src/cli/commands/serve.ts';
import { readSettings } from '../../../src/cli/settings/setting.ts';
import { EventRecorder } from '../../../src/kube/events.ts';
import { Runtime } from '../../../src/runtime/runtime.ts';
import { sweepOnce } from '../../../src/kube-vip/sweeper/one-pass.ts';
import { Judge } from './judge.js';
import { Link } from './link.js';
import { Store } from './store.js';

const log = pino({ level: 'silent' });

function patched(service, operations = []) {
  const edits = operations.flatMap(({ path, value = null }) => {
    const key = path.split('/')[3]?.replaceAll('~1', '/');
    return key ? [[key, value]] : Object.entries(value);
  });
  return merge(service, { metadata: { annotations: Object.fromEntries(edits) } });
}

export class World {
  store = new Store();
  replicas = [];
  #random;
  #settings;

  constructor(random, flags) {
    this.#random = random;
    this.#settings = readSettings(command.settings, { flags, env: {} });
    this.judge = new Judge(this.store, this.#settings.flapLimit > 0);
  }

  /** Kills the replica in this place, if there is one, and starts another. */
  restart(index) {
    this.replicas[index]?.kill();
    const link = this.#connect();
    const runtime = new Runtime(link, log);
    void runtime.run(undefined, () => {
      const { handle } = followCluster(runtime, this.#settings);
      return new Promise((resolve) => {
        const kill = () => {
          link.isKilled = true;
          this.judge.leave(link);
          resolve();
        };
        this.replicas[index] = { link, handle, kill };
      });
    });
  }

  async runCronJob() {
    const client = Object.assign(this.#connect(), { isCronJob: true });
    const events = new EventRecorder(client, log, 'nodevip');
    await sweepOnce({ client, log, events, policy: this.#settings, onProgress() {} });
    this.judge.leave(client);
  }

  setNode(index, description) {
    const wanted = node(`n${index}`, { ...description, labels: { zone: `z${index % 2}` } });
    const { resourceVersion } = this.store.get('nodes', wanted.metadata.name)?.metadata ?? {};
    this.store.put('nodes', merge(wanted, { metadata: { resourceVersion } }));
  }

  /** A user's write, reviewed by this replica. Without one it is stored as it is, as when the webhook fails open. */
  submit(object, replica) {
    const oldObject = this.store.get('services', object.metadata.name);
    const operation = oldObject ? 'UPDATE' : 'CREATE';
    const answer = replica?.handle({
      uid: 'review',
      kind: { kind: 'Service' },
      operation,
      object,
      oldObject,
    });
    if (answer?.outcome === 'unreadable') this.judge.faults.push('the handler threw');
    const stored = this.store.put('services', patched(object, answer?.patch));
    this.judge.writeBegins((replica ?? this.replicas[0]).link, true)(oldObject, stored);
  }

  #connect() {
    const link = new Link(this.store, this.#random, this.judge);
    this.judge.join(link);
    return link;
  }
}

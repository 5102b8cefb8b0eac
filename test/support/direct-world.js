// The pure decision of `direct`, with Services in memory.
import { loadBalancer, merge } from '../../dev/objects.js';
import { NodeView } from '../../src/addresses/node-view.ts';
import { DIRECT } from '../../src/cli/settings/direct.ts';
import { readSettings } from '../../src/cli/settings/setting.ts';
import { POLICY } from '../../src/cli/settings/tables.ts';
import { DirectCluster } from '../../src/direct/plan/cluster.ts';
import { decideStatus } from '../../src/direct/plan/decide.ts';
import { statusPatch } from '../../src/direct/plan/patch.ts';
import { slimDirect } from '../../src/direct/plan/service.ts';
import { slimOf } from './decisions.js';
import { conditionOf, directPatch, ingressOf } from './direct.js';

/** Services as the API server would store them. Each is a second younger than the one before. */
export function simulate(flags = {}) {
  const policy = readSettings({ ...POLICY, ...DIRECT }, { flags, env: {} });
  let view;
  const cluster = new DirectCluster(policy, () => view);
  const stored = new Map();
  const store = (name, raw) => {
    stored.set(name, JSON.parse(JSON.stringify(raw)));
    cluster.setService(`default/${name}`, slimDirect(stored.get(name), policy));
  };
  const world = {
    stored,
    cluster,
    /** What the controller would remember. */
    memory: undefined,
    message: (name) => conditionOf(stored.get(name))?.message,
    addresses: (name) => ingressOf(stored.get(name)),
    reason: (name) => conditionOf(stored.get(name))?.reason,
    setNodes(nodes) {
      const slim = Object.entries(nodes).map(([name, description]) => slimOf(name, description, policy));
      view = new NodeView(slim, policy, Date.now());
    },
    create(name, ports, annotations) {
      const metadata = {
        annotations: annotations ?? {},
        creationTimestamp: new Date(stored.size * 1000).toISOString(),
      };
      store(name, { ...loadBalancer(name, directPatch(ports, { metadata })), status: {} });
    },
    edit: (name, patch) => store(name, merge(stored.get(name), patch)),
    /** Gives whether it wrote. */
    step(name) {
      const service = slimDirect(stored.get(name), policy);
      const patch = statusPatch(service, decideStatus(service, cluster, world.memory), new Date());
      if (patch) world.edit(name, JSON.parse(JSON.stringify(patch)));
      return patch !== undefined;
    },
    settle(order = [...stored.keys()], afterEach) {
      for (let round = 0; round < 20; round++) {
        const wrote = order.filter((name) => world.step(name) && (afterEach?.(), true));
        if (wrote.length === 0) return;
      }
      throw new Error('It never stops writing');
    },
  };
  return world;
}

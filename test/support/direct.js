// Services of `nodevip direct`, and readings of their status.
import { isDeepStrictEqual } from 'node:util';
import { startController } from '../../dev/install.js';
import { merge } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';

export const DIRECT_CLASS = 'nodevip.io/direct';

export const ingressOf = (service) => service.status.loadBalancer?.ingress?.map(({ ip }) => ip) ?? [];
export const conditionOf = (service) =>
  service.status.conditions?.find(({ type }) => type === 'nodevip.io/Published');

/** From 80 or '53/UDP'. */
export function portsOf(...ports) {
  return ports.map((text) => {
    const [port, protocol = 'TCP'] = String(text).split('/');
    return { name: `${protocol.toLowerCase()}-${port}`, port: Number(port), protocol };
  });
}

/** Makes a patch for `loadBalancer` of our class, with no opt-in label. */
export function directPatch(ports, patch = {}) {
  const { metadata, spec } = merge({ spec: { loadBalancerClass: DIRECT_CLASS } }, patch);
  return {
    metadata: { ...metadata, labels: { enablezlan: null, ...metadata?.labels } },
    spec: { ...spec, ports: portsOf(...ports) },
  };
}

/** What the suites do with a cluster in which the chart's `direct` is on. */
export function withDirect(cluster) {
  const direct = {
    /** The controller, as its Deployment would run it, once it leads. It ends with the test. */
    async start(t, options) {
      const controller = await startController(cluster, 'direct', options);
      t.teardown(() => controller.stop());
      await controller.ready();
      await until('direct to lead', () => controller.metric('nodevip_leader'));
      return Object.assign(controller, {
        writes: () => controller.metric('nodevip_patches_total{outcome="written"}'),
        idle: () =>
          until('an empty queue', async () => (await controller.metric('nodevip_queue_depth')) === 0),
      });
    },

    create: async (name, ports, patch) => (await cluster.create(name, directPatch(ports, patch))).body,

    /** Waits for an Event that tells of a change of the addresses in these words. */
    told: (name, words) =>
      until(`an Event with "${words}"`, async () =>
        (await cluster.events(name)).some(
          ({ reason, message }) => reason === 'ValueChanged' && message.includes(words),
        ),
      ),

    /** Waits for the addresses and the condition's reason, asserts on the last reading, and gives the Service. */
    async shows(t, key, addresses, reason, message = `${key} has [${addresses}] and ${reason}`) {
      const [name, namespace] = key.split('/').reverse();
      let service;
      const seen = () => [ingressOf(service), conditionOf(service)?.reason];
      const isReached = async () => {
        service = await cluster.service(name, namespace);
        return isDeepStrictEqual(seen(), [addresses, reason]);
      };
      await until(message, isReached, { timeoutMs: 30_000 }).catch(() => {});
      t.strictSame(seen(), [addresses, reason], message);
      return service;
    },
  };
  return direct;
}

/** Each address with each port that the status records for it, such as `203.0.113.1:80`. */
export const givenPorts = (service) =>
  (service.status.loadBalancer?.ingress ?? []).flatMap(({ ip, ports = [] }) =>
    ports.map(({ port }) => `${ip}:${port}`),
  );

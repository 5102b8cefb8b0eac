// A node whose public address changes, with an agent that discovers it and two Services that should follow.
import assert from 'node:assert/strict';
import { reportOf, startAgentOn } from '../../dev/agent.js';
import { until } from '../../dev/processes.js';
import { ingressOf, withDirect } from '../support/direct.js';
import { whoAnswers } from './client.js';

const PORT = 80;

/**
 * The node is behind a NAT router, unless `source` is `interface`. Its status keeps the first address, as under k3s.
 * `serve` and `direct` must be running.
 */
export async function createChangingLine(t, rig, { name, source, first, seconds }) {
  const router = source === 'interface' ? undefined : await rig.addNatRouter(t, first);
  const labels = { node: name };
  const node = await rig.addNode(t, name, { behind: router, proxy: 'nftables', external: [first], labels });
  await (router ? router.forwardTo(node.address) : node.configure(`address add ${first} dev eth0`));

  const metadata = { annotations: { 'nodevip.io/node-selector': `node=${name}` } };
  await rig.create(`${name}-listed`, { metadata });
  await withDirect(rig).create(`${name}-direct`, [PORT], { metadata });
  await rig.setEndpoints(`${name}-direct`, [await node.addPod('pod')]);
  await startAgentOn(rig, node, { args: [`--discover=${source}`, `--discover-interval=${seconds}s`] });

  async function assertFollowed(address) {
    assert.deepEqual((await reportOf(rig, name))?.discovered, [{ address, source }]);
    assert.equal(await rig.value(`${name}-listed`), router && address, "kube-vip's list");
    const published = ingressOf(await rig.service(`${name}-direct`));
    assert.deepEqual(published, router ? [address, node.address] : [address]);
    assert.equal(await whoAnswers(address, PORT), 'pod');
    return true;
  }
  const followed = (address) =>
    until(`${name} to follow ${address}`, () => assertFollowed(address), {
      timeoutMs: (seconds + 30) * 1000,
    });

  await followed(first);
  let current = first;

  return {
    /** Gives the seconds until the report and both Services have the address, and the pod answers there. */
    async moveTo(next) {
      const startedAt = performance.now();
      if (router) await router.setOutside(next);
      else {
        await node.configure(`address delete ${current}/32 dev eth0`);
        await node.configure(`address add ${next} dev eth0`);
      }
      current = next;
      await followed(next);
      return (performance.now() - startedAt) / 1000;
    },
  };
}

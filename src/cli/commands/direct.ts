import manifest from '../../../package.json' with { type: 'json' };
import { findPublished, withdrawNow } from '../../direct/cleanup.ts';
import { withForwards } from '../../direct/forwarding/annotation.ts';
import { leaseOf, publishContinuously } from '../../direct/run.ts';
import { Runtime } from '../../runtime/runtime.ts';
import { runCleanup } from '../cleanup.ts';
import type { Command } from '../command.ts';
import { connect } from '../connect.ts';
import { DIRECT } from '../settings/direct.ts';
import * as kinds from '../settings/kinds.ts';
import { readSettings, type Table } from '../settings/setting.ts';
import { CONNECTION, DAEMON, POLICY } from '../settings/tables.ts';

const SETTINGS = {
  ...DIRECT,
  cleanup: {
    kind: kinds.toggle,
    help: 'Remove the addresses and the condition from every Service, close every forward, then exit',
  },
  ...POLICY,
  ...DAEMON,
  ...CONNECTION,
} satisfies Table;

export const command: Command = {
  description:
    "Writes the Nodes' addresses into the status of each LoadBalancer of class nodevip.io/direct, where kube-proxy serves them. It needs no kube-vip. kube-proxy must not be in IPVS mode.",
  settings: SETTINGS,
  examples: [
    ['Public addresses on the interfaces of every Node', 'nodevip direct --node-selector ""'],
    ["Behind NAT, in place of k3s's ServiceLB", 'nodevip direct --addresses both --claim-classless'],
    ['Before an uninstall, with the controller stopped', 'nodevip direct --cleanup'],
  ],
  async run(sources) {
    const settings = readSettings(SETTINGS, sources);
    const { client, log } = await connect(settings);
    if (settings.cleanup) {
      const cleanup = withForwards(client, settings, {
        find: () => findPublished(client, settings),
        release: (key) => withdrawNow(client, settings, key),
      });
      return runCleanup(client, leaseOf(settings), cleanup);
    }
    log.info({ version: manifest.version, server: client.server }, 'Starting');
    const runtime = new Runtime(client, log);
    await runtime.run(settings.opsListen, () => publishContinuously(runtime, settings));
    return 0;
  },
};

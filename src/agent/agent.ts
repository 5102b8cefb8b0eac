// Keeps the report on the agent's Node equal to what the host looks like.
import type { V1Node } from '@kubernetes/client-node';
import { PlainError } from '../kube/errors.ts';
import { NODES, pathOf } from '../kube/paths.ts';
import { FailureLog, pause, repeat } from '../kube/retry.ts';
import type { WatchCache } from '../kube/watch-cache.ts';
import { formatReport, readReport, REPORT } from '../model/report.ts';
import { BackingOff, RivalBackoff } from '../runtime/rival-backoff.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { verified } from '../runtime/verified.ts';
import { Alarm } from './alarm.ts';
import { ApiServers } from './api-servers.ts';
import { readBgpPeers } from './bgp.ts';
import { composeNeeds, composeReport } from './compose.ts';
import { Discovery } from './discovery/discovery.ts';
import type { Source } from './discovery/sources.ts';
import { monitorHost, readHost, type Host } from './host.ts';
import { takeInventory, type Inventory, type VipSubnet } from './inventory.ts';
import { ownNodeWatch, type OwnNode } from './own-node.ts';
import { askCluster } from './ownership/ask.ts';
import { OwnershipLedger } from './ownership/ledger.ts';
import { followPorts, type FollowedPorts } from './ports/follow.ts';
import type { Forwarding } from './router/follow.ts';
import { uplinkOf } from './uplink.ts';

export interface AgentSettings {
  nodeName: string;
  discover: Source[];
  discoverInterval: number;
  forwarding: boolean;
  vipSubnet: VipSubnet;
}

/** Between two looks at the host, however busy it is. */
const REST_MS = 500;
/** For a change that no event told of. */
const LOOK_ANYWAY_MS = 60_000;
/** While an address is too new to tell whose it is. */
const LOOK_SOON_MS = 1000;
/** How long a Node's first report waits for discovery, so that a stale ExternalIP is not listed meanwhile. */
const FIRST_DISCOVERY_MS = 3000;

export class Agent {
  readonly #runtime: Runtime;
  readonly #settings: AgentSettings;
  readonly #nodes: WatchCache<V1Node, OwnNode>;
  readonly #alarm = new Alarm();
  readonly #backoff = new RivalBackoff();
  #discovery: Discovery | undefined;
  #ports: Promise<FollowedPorts> | undefined;
  #ledger: OwnershipLedger | undefined;
  #apiServers: ApiServers | undefined;
  #lookInMs = LOOK_ANYWAY_MS;
  #forwarding: Forwarding | undefined;
  #hasReported = false;

  constructor(runtime: Runtime, settings: AgentSettings) {
    this.#runtime = runtime;
    this.#settings = settings;
    this.#nodes = runtime.watch(ownNodeWatch(settings.nodeName));
    runtime.readyWhen('the report to be stored', () => this.#hasReported);
  }

  async run(): Promise<void> {
    const { log, stopping } = this.#runtime;
    const look = (): void => this.#alarm.ring();
    // Without iproute2 there is nothing to wait for.
    const { routes } = await readHost();
    await this.#nodes.synced(stopping);
    this.#nodes.subscribe(stopping, look);
    if (this.#settings.forwarding) {
      const { followForwards } = await import('./router/follow.ts');
      this.#forwarding = followForwards(this.#runtime, this.#nodes, look);
      this.#forwarding.forwarder.see(uplinkOf(routes.defaults));
    }
    await Promise.all([
      this.#forwarding?.forwarder.run(stopping),
      repeat(new FailureLog(log, "follow the host's addresses"), stopping, () =>
        monitorHost(look, stopping).then(() => 0),
      ),
      repeat(new FailureLog(log, 'report'), stopping, async () => {
        await this.#report();
        await pause(REST_MS, stopping);
        await this.#alarm.sleep(this.#lookInMs, stopping);
        return 0;
      }),
    ]);
  }

  async #report(): Promise<void> {
    const { client } = this.#runtime;
    const { nodeName } = this.#settings;
    this.#hasReported &&= this.#nodes.items.has(nodeName);
    const node = this.#nodes.items.get(nodeName);
    if (!node) throw new PlainError(`There is no Node ${nodeName}. Check --node-name.`);

    this.#ports ??= this.#followPorts(node);
    const discovery = (this.#discovery ??= await this.#startDiscovery(node));
    const { listening } = await this.#ports;
    const bgpPeers = await readBgpPeers();
    // Before the host is read, so that every address that is called checked was known by then.
    const { findings } = discovery;
    const host = await readHost();
    const inventory = await this.#takeInventory(host, node);
    this.#apiServers ??= new ApiServers(client.server, readReport(node.report ?? '')?.apiServers);
    const needs = composeNeeds(host.routes, await this.#apiServers.read());
    discovery.see(inventory.own, node.external, host.routes.defaults);
    const uplink = uplinkOf(host.routes.defaults);
    this.#forwarding?.forwarder.see(uplink);
    const router = { uplink: uplink?.address, forwards: this.#forwarding?.forwards() };
    const text = formatReport({
      ...composeReport(inventory, node.external, findings),
      ...needs,
      listening,
      ...router,
      bgpPeers,
    });
    await this.#store(text, node, inventory);
    this.#hasReported = true;
  }

  /** The rival may be the agent of a second install, with other settings. */
  async #store(text: string, node: OwnNode, { own, announced }: Inventory): Promise<void> {
    const { client, log, stopping } = this.#runtime;
    const write = { part: REPORT, goal: text };
    if (text === node.report) return this.#backoff.reached(write);
    const patch = { metadata: { annotations: { [REPORT]: text } } };
    const path = pathOf(NODES, { name: this.#settings.nodeName });
    const send = (): Promise<V1Node> =>
      verified(patch, client.mergePatch<V1Node>(path, patch, { signal: stopping }));
    try {
      this.#nodes.observe(await this.#backoff.write(write, send));
      log.info({ own: own.length, announced: announced.length }, 'Reported');
    } catch (error) {
      if (!(error instanceof BackingOff)) throw error;
      log.warn(error.message);
      this.#lookInMs = Math.min(this.#lookInMs, error.pauseMs);
    }
  }

  async #takeInventory(host: Host, node: OwnNode): Promise<Inventory> {
    const { client, stopping } = this.#runtime;
    const { nodeName, vipSubnet } = this.#settings;
    this.#ledger ??= new OwnershipLedger(
      askCluster(client, nodeName, stopping),
      readReport(node.report ?? ''),
    );
    const inventory = await takeInventory(host, node, vipSubnet, this.#ledger);
    this.#lookInMs = inventory.unjudged.length > 0 ? LOOK_SOON_MS : LOOK_ANYWAY_MS;
    return inventory;
  }

  #followPorts(node: OwnNode): Promise<FollowedPorts> {
    const { log, stopping } = this.#runtime;
    const last = readReport(node.report ?? '')?.listening;
    return followPorts({ last, log, onChange: () => this.#alarm.ring() }, stopping);
  }

  async #startDiscovery(node: OwnNode): Promise<Discovery> {
    const { log, stopping } = this.#runtime;
    const { discover: sources, discoverInterval: intervalMs } = this.#settings;
    const last = readReport(node.report ?? '');
    const discovery = new Discovery({ sources, intervalMs, last, log, onChange: () => this.#alarm.ring() });
    const host = await readHost();
    discovery.see((await this.#takeInventory(host, node)).own, node.external, host.routes.defaults);
    const firstRound = discovery.start(stopping);
    if (!last) await Promise.race([firstRound, pause(FIRST_DISCOVERY_MS, stopping)]);
    return discovery;
  }
}

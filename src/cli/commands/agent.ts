import manifest from '../../../package.json' with { type: 'json' };
import { Agent } from '../../agent/agent.ts';
import { parseSource, type Source } from '../../agent/discovery/sources.ts';
import type { VipSubnet } from '../../agent/inventory.ts';
import { isDnsName } from '../../model/names.ts';
import { splitList, splitUrls } from '../../model/text.ts';
import { Runtime } from '../../runtime/runtime.ts';
import type { Command } from '../command.ts';
import { connect } from '../connect.ts';
import * as kinds from '../settings/kinds.ts';
import { readSettings, type Table } from '../settings/setting.ts';
import { CONNECTION, DAEMON } from '../settings/tables.ts';

const MAX_SOURCES = 8;

const nodeName: kinds.Kind<string> = {
  placeholder: 'name',
  // The kubelet lowers the case of a host's name too.
  parse: (value) =>
    isDnsName(value.toLowerCase())
      ? value.toLowerCase()
      : kinds.refuse("expected the name of this host's Node"),
};

const sources: kinds.Kind<Source[]> = {
  placeholder: 'sources',
  isList: true,
  parse(value) {
    const items = splitUrls(value, /interface|stun:|https?:/);
    if (items.length > MAX_SOURCES) kinds.refuse(`expected at most ${MAX_SOURCES} sources`);
    return items.map(
      (item, index) =>
        parseSource(item) ??
        kinds.refuse(`source ${index + 1} is not interface, router, stun:HOST:PORT or an http(s) URL`),
    );
  },
};

const vipSubnet: kinds.Kind<VipSubnet> = {
  placeholder: 'lengths',
  parse(value) {
    const items = splitList(value.toLowerCase().replaceAll('/', ''));
    return items.includes('auto') ? 'auto' : items.map((item) => kinds.integer('', 1, 128).parse(item));
  },
};

const SETTINGS = {
  nodeName: { kind: nodeName, help: 'The Node of this host. Required' },
  discover: {
    kind: sources,
    // A URL may hold a token.
    isSecret: true,
    help: 'Where to learn the public address, tried in order: interface, router, stun:HOST:PORT or a URL',
  },
  discoverInterval: { kind: kinds.duration('1s', '24h'), default: '30s', help: 'How often to ask' },
  forwarding: { kind: kinds.toggle, help: 'Have the router forward the ports that direct gives this Node' },
  vipSubnet: {
    kind: vipSubnet,
    help: "kube-vip's vip_subnet, if that is not 32 or 128. Needed only below kube-vip 1.0 or on 32 bits",
  },
  opsListen: {
    kind: kinds.optional(kinds.listenAddress),
    help: `${DAEMON.opsListen.help}. Off unless given`,
  },
  ...CONNECTION,
} satisfies Table;

export const command: Command = {
  description:
    "Runs on a node, and keeps the annotation nodevip.io/report of its Node up to date: the host's own addresses, those that kube-vip added, and its public address.",
  settings: SETTINGS,
  examples: [
    ["Report the host's addresses", 'nodevip agent --node-name worker-1'],
    [
      'Also follow a public address that changes',
      'nodevip agent --node-name worker-1 --discover interface,stun:stun.example.com:3478',
    ],
  ],
  async run(given) {
    const settings = readSettings(SETTINGS, given);
    const { client, log } = await connect(settings);
    const discover = settings.discover.map(({ name }) => name);
    log.info(
      { version: manifest.version, server: client.server, node: settings.nodeName, discover },
      'Starting',
    );
    const runtime = new Runtime(client, log);
    await runtime.run(settings.opsListen, () => new Agent(runtime, settings).run());
    return 0;
  },
};

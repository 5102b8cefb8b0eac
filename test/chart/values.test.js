// Helm refuses what the pods would refuse at their start, names the value, and lets the rest through.
import { test } from 'tap';
import { renderChart } from '../../dev/render-manifests.js';
import { COMMANDS } from '../../src/cli/commands/index.ts';

/** For each value: the command that reads it, then what is good, then what is bad. */
const CASES = {
  'settings.nodeSelector': [
    'serve',
    [' edge = yes ,\r\n!spot, ', 'a.b/c IN (x, y,),d notin(z),e!=,f==g,cores>4', '\uFEFFedge'],
    ['edge: yes', 'edge=yes please', 'a,,b', 'zone in (a', 'cores>many', 'Example.com/a=b', '!a=b'],
  ],
  'settings.denyCidrs': [
    'serve',
    [['203.0.113.0/24', ' 10.0.0.1 ', '0.0.0.0/0,::/0', '2001:DB8::/128', '1:2:3:4:5:6:7:8/64']],
    [
      ['203.0.113.0/33'],
      ['10.0.0.256/8'],
      ['010.0.0.0/8'],
      ['::/0', '1::2::3/64'],
      ['fc00::/129'],
      ['::ffff:0:0/96'],
    ],
  ],
  'settings.allowCidrs': [
    'serve',
    [[], '10.0.0.0/8; fd00::/8', '["10.0.0.0/8"]'],
    [['10.0.0/8'], ['1:2:3:4::5:6:7:8/64']],
  ],
  'settings.watchNamespaces': ['serve', [['a', 'b'], 'a; b'], ['Shop', ['a.b']]],
  'settings.defaultGateway': ['serve', ['2001:db8::1', '10.0.0.1'], ['0.0.0.0', '127.0.0.1', 'fe80::1']],
  'settings.annotationKey': ['serve', [], ['nodevip.io/ips']],
  'settings.settle': ['serve', ['4s999ms', 0.5], ['1m', 250]],
  'settings.shutdownDelay': ['serve', ['10m'], ['1h']],
  'settings.notReadyGrace': ['serve', ['1h30m'], ['9000h']],
  'settings.nodeWatchTimeout': ['serve', [86_400], [86_401]],
  'direct.extraCidrs': ['direct', [['203.0.113.0/24']], [['203.0.113.0/33']]],
  'direct.reservedPorts': [
    'direct',
    ['22, 2379-2380,8472/UDP', 'none', 22, [22, '8472/udp'], '22; 80'],
    ['ssh', '70000', '90-80'],
  ],
  'agent.discover': [
    'agent',
    [
      ['Interface', 'stun:stun.example.com:3478', 'stun:[2001:db8::1]', 'https://me:pw@example.com/ip?a=b'],
      'https://a/ip;v=4;stun:b',
    ],
    [
      ['stun.example.com:3478'],
      ['stun:'],
      ['stun:example.com:70000'],
      ['https://'],
      'https://a/ip;https://',
      Array(9).fill('interface'),
    ],
  ],
  'agent.discoverInterval': ['agent', ['1m30s'], ['500ms']],
  'agent.vipSubnet': ['agent', [24, '24,/64', '24; 64', [24, 64], 'auto'], [0, '24,129', 'eth0']],
};

for (const [path, [command, good, bad]] of Object.entries(CASES)) {
  const [block, key] = path.split('.');
  const render = (value) =>
    renderChart({ [block]: { [key]: value, ...(block !== 'settings' && { enabled: true }) } });

  test(path, async (t) => {
    const { kind } = (await COMMANDS[command].load()).command.settings[key];
    const parse = (value) => () => kind.parse(String(value).trim());
    for (const value of good) {
      t.doesNotThrow(parse(value), JSON.stringify(value));
      await t.resolves(render(value), JSON.stringify(value));
    }
    for (const value of bad) {
      t.throws(parse(value), JSON.stringify(value));
      await t.rejects(render(value), new RegExp(`${block}[./]${key}'?: `), JSON.stringify(value));
    }
  });
}

test('a refusal quotes the bad item, unless it may hold a token', async (t) => {
  await t.rejects(
    renderChart({ settings: { denyCidrs: ['10.0.0.0/8', '203.0.113.0/33'] } }),
    /settings.denyCidrs: "203.0.113.0\/33" is not a range/,
  );
  const { message } = await renderChart({ agent: { discover: ['htps://example.com/?token=hush'] } }).catch(
    (error) => error,
  );
  t.match(message, 'agent.discover: source 1 is not');
  t.notMatch(message, 'hush');
});

// Which of a Node's addresses `auto` takes.
import { test } from 'tap';
import { offered } from '../../src/addresses/offered.ts';
import { slimOf } from '../support/decisions.js';

const [A, SIX, LAN, MESH] = ['203.0.113.1', '2001:db8::1', '192.168.3.10', '100.64.0.3'];

const auto = (description) => offered(slimOf('a', description), { kind: 'auto' });
const finding = (address, rest) => ({ discovered: [{ address, source: 's' }], checked: [address], ...rest });

test("behind NAT it is served at the uplink's address, where the router's packets arrive", async (t) => {
  t.strictSame(auto({ internal: [MESH], report: finding(A, { uplink: LAN }) }), [A, MESH, LAN]);
  t.strictSame(auto({ internal: [LAN], report: finding(A, { uplink: LAN }) }), [A, LAN]);
  t.strictSame(
    auto({ internal: [MESH], report: finding(A, { uplink: LAN, own: [A] }) }),
    [A],
    'and only there',
  );
  const routed = finding(A, { uplink: '203.0.113.2' });
  t.strictSame(auto({ internal: [MESH], report: routed }), [A, MESH], 'never at a second public address');
});

test('it decides for each family', async (t) => {
  const six = finding(SIX, { own: [SIX] });
  t.strictSame(auto({ internal: [LAN], report: six }), [LAN, SIX], 'a new IPv6 address costs IPv4 nothing');
  const both = { ...six, checked: [A, SIX] };
  t.strictSame(
    auto({ external: [A], internal: [LAN, 'fd00::1'], report: both }),
    [A, LAN, SIX],
    'nor does NAT in one',
  );
});

import fc from 'fast-check';
import t from 'tap';
import { namedBy } from '../../src/model/names.ts';
import { conflictsOf, conflictWarnings, occupy } from '../../src/ports/conflicts.ts';
import { PortIndex } from '../../src/ports/port-index.ts';

const serviceOf = (key, ports, externalIps = []) => ({ ...namedBy(key), ports, externalIps });
const update = (index, key, value, ports) => occupy(index, serviceOf(key, ports), value);
const conflicts = (index, key, value, ports) => conflictsOf(index, serviceOf(key, ports), value, 5);

t.test('the index finds what a scan of all Services would', async (t) => {
  const change = fc.record({
    key: fc.constantFrom('a', 'b', 'c', 'd', 'e'),
    addresses: fc.subarray(['10.0.0.1', '10.0.0.2', '10.0.0.3', '2001:db8::1']),
    ports: fc.subarray(['80/TCP', '80/UDP', '443/TCP']),
  });
  const agrees = (changes, asked) => {
    const [index, services] = [new PortIndex(), new Map()];
    for (const { key, addresses, ports } of changes) {
      update(index, key, addresses.join(', ').toUpperCase(), ports);
      services.set(key, { addresses, ports });
    }
    const scanned = [...services]
      .filter(
        ([key, { addresses }]) =>
          key !== asked.key && addresses.some((address) => asked.addresses.includes(address)),
      )
      .flatMap(([key, { ports }]) =>
        ports.filter((port) => asked.ports.includes(port)).map((port) => `${key} ${port}`),
      );
    const found = conflicts(index, asked.key, asked.addresses.join(), asked.ports);
    const clashing = asked.ports.filter((port) => scanned.some((entry) => entry.endsWith(` ${port}`)));
    const isReal = ({ other, port, address }) =>
      scanned.includes(`${other} ${port}`) &&
      asked.addresses.includes(address) &&
      services.get(other).addresses.includes(address);
    return String(found.map(({ port }) => port)) === String(clashing) && found.every(isReal);
  };
  t.doesNotThrow(() => fc.assert(fc.property(fc.array(change), change, agrees), { seed: 1, numRuns: 2000 }));
});

t.test('only the first 256 addresses and 1,000 ports are checked', async (t) => {
  const addresses = Array.from({ length: 20_000 }, (_, index) => `10.0.${index >> 8}.${index & 255}`);
  const ports = Array.from({ length: 3000 }, (_, index) => `${index + 1}/TCP`);
  const index = new PortIndex();
  update(index, 'huge', addresses.join(), ports);
  const clashes = (address, port) => conflicts(index, 'web', addresses[address], [ports[port]]).length;
  t.strictSame([clashes(255, 999), clashes(256, 0), clashes(0, 1000)], [1, 0, 0]);
});

t.test("the warning names the other Service only in one's own namespace", async (t) => {
  const [index, ports] = [new PortIndex(), ['80/TCP', '81/TCP', '82/TCP']];
  update(index, 'shop/first', '10.0.0.1', ports);
  const warned = (namespace, asked) =>
    conflictWarnings(index, { namespace, name: 'web', ports: asked }, '10.0.0.1').map(
      ({ message }) => message,
    );
  t.strictSame(warned('shop', ['80/UDP']), []);
  t.strictSame(warned('shop', ['80/TCP']), ['port 80/TCP on 10.0.0.1 is also used by Service first']);
  t.strictSame(warned('other', ports), [
    'port 80/TCP on 10.0.0.1 is also used by a Service in another namespace; also taken: 81/TCP, 82/TCP',
  ]);
});

t.test('a Service whose value alone changes clashes on the new address only', async (t) => {
  const index = new PortIndex();
  for (const value of ['10.0.0.1', '10.0.0.2']) update(index, 'moved', value, ['80/TCP']);
  update(index, 'elsewhere', '10.0.0.1', ['81/TCP']);
  const clashes = (value) => conflicts(index, 'web', value, ['80/TCP']).length;
  t.strictSame(['10.0.0.1', '10.0.0.2'].map(clashes), [0, 1]);
});

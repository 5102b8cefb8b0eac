import t from 'tap';
import { DAY_MS, issueCa, issueServing, lifetimeOf } from '../../src/kube-vip/webhook/certs/issue.ts';
import { readBundle } from '../../src/kube-vip/webhook/certs/pair.ts';
import { planBundle, planRenewal } from '../../src/kube-vip/webhook/certs/rotation.ts';

const now = Date.now();
const [ca, otherCa] = await Promise.all([issueCa(lifetimeOf(900, now)), issueCa(lifetimeOf(900, now))]);
const serving = await issueServing(ca, ['a.example', '::1'], lifetimeOf(90, now));

t.test('what is kept', async (t) => {
  const kept = (stored, host, day) =>
    Object.values(planRenewal(stored, [host], now + day * DAY_MS)).map(Boolean);
  t.strictSame(kept({ ca, serving }, 'a.example', 59), [true, true]);
  t.strictSame(kept({ ca, serving }, '::1', 0), [true, true]);
  t.strictSame(kept({ ca, serving }, 'a.example', 60), [true, false], 'two thirds through the certificate');
  t.strictSame(kept({ ca, serving }, 'a.example', 600), [false, false], 'two thirds through the CA');
  t.strictSame(kept({ ca, serving }, 'b.example', 0), [true, false], 'another name');
  t.strictSame(kept({ ca: otherCa, serving }, 'a.example', 0), [true, false], 'another signer');
  t.strictSame(kept({ ca: serving, serving }, 'a.example', 0), [false, false], 'a CA that is none');
});

t.test('an old CA is trusted beside a new one for an hour', async (t) => {
  const published = readBundle(`junk\n${otherCa.cert}${ca.cert}`);
  t.equal(planBundle(ca.x509, published, now + 59 * 60_000), ca.cert + otherCa.cert);
  t.equal(planBundle(ca.x509, published, now + 61 * 60_000), ca.cert);
  t.equal(
    planBundle(ca.x509, published, now + DAY_MS, now + DAY_MS),
    ca.cert + otherCa.cert,
    'or a restored one',
  );
});

t.test('serial numbers are positive and unpadded', async (t) => {
  for (const { x509 } of [ca, otherCa, serving]) t.match(x509.serialNumber, /^[4-7][0-9A-F]{31}$/);
});

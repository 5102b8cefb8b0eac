import { test } from 'tap';
import { loadBalancer } from '../../dev/objects.js';
import { classScope } from '../../src/model/class-scope.ts';
import { parseSelector } from '../../src/model/selector.ts';

const OURS = 'example.com/ours';
const ofClass = (loadBalancerClass) => ({ spec: { loadBalancerClass } });
const unselected = { metadata: { labels: null } };

test('which Services a controller with a class of its own claims', async (t) => {
  const cases = [
    [ofClass(OURS), {}, 'Ours'],
    [ofClass(OURS), { watchNamespaces: ['shop'] }, 'Ours'],
    [ofClass('example.com/other'), { claimClassless: true }, 'OtherClass'],
    [unselected, {}, 'Classless'],
    [unselected, { claimClassless: true }, 'Ours'],
    [{}, { claimClassless: true }, 'ManagedByWebhook'],
    [{}, { claimClassless: true, watchNamespaces: ['shop'] }, 'Ours'],
    [unselected, { claimClassless: true, serviceSelector: [] }, 'ManagedByWebhook'],
    [{ spec: { type: 'NodePort' } }, { claimClassless: true }, 'NotLoadBalancer'],
    [{ ...ofClass(OURS), metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } }, {}, 'Deleting'],
  ];
  const defaults = {
    claimClassless: false,
    serviceSelector: parseSelector('enablezlan=true'),
    watchNamespaces: [],
  };
  for (const [patch, rule, expected] of cases)
    t.equal(
      classScope(loadBalancer('web', patch), OURS, { ...defaults, ...rule }),
      expected,
      JSON.stringify([patch, rule]),
    );
});

import t from 'tap';
import { readSettings } from '../../src/cli/settings/setting.ts';
import { POLICY } from '../../src/cli/settings/tables.ts';
import { policyDigest } from '../../src/model/policy.ts';
import { formatSelector, parseSelector } from '../../src/model/selector.ts';
import { policyOf } from '../support/decisions.js';

t.test('a flag beats a variable, which beats the ConfigMap, which beats the default', async (t) => {
  const read = (flag, variable, stored) =>
    readSettings(POLICY, {
      flags: { gatewayLabel: flag },
      env: { ZLAN_GATEWAY_IP_KEY: variable },
      configMap: { ZLAN_GATEWAY_IP_KEY: stored },
    }).gatewayLabel;
  t.strictSame(
    [read('a', 'b', 'c'), read(undefined, 'b', 'c'), read(undefined, '', 'c'), read()],
    ['a', 'b', 'c', 'zlanip'],
  );
  t.strictSame(
    readSettings(POLICY, { flags: {}, env: { NODE_LABEL: '' }, configMap: { NODE_LABEL: 'a' } }).nodeSelector,
    [],
  );
});

t.test('settings as people type them have the digest of clean ones', async (t) => {
  const clean = {
    nodeSelector: 'a=b,c in (d,e)',
    denyCidrs: '10.0.0.1/32,fd00::/8',
    allowInternalIps: 'true',
    notReadyGrace: '90s',
  };
  const typed = {
    nodeSelector: '\ufeffc IN ( e, d ) , a == b,\r\n',
    denyCidrs: 'FD00::/8\n10.0.0.1, ',
    allowInternalIps: 'Yes ',
    notReadyGrace: '1m 30S',
  };
  t.equal(policyDigest(policyOf(typed)), policyDigest(policyOf(clean)));
  t.not(policyDigest(policyOf({ ...clean, notReadyGrace: '91' })), policyDigest(policyOf(clean)));
  t.equal(policyDigest(policyOf()), 'a23b59904d592b09', 'releases compare digests, so this one is fixed');
});

t.test('selectors', async (t) => {
  t.equal(
    formatSelector(parseSelector('!a, b, c!=d, e notin (f,g), h>1, i<2, j=')),
    '!a,b,c!=d,e notin (f,g),h>1,i<2,j=',
  );
  for (const text of [
    ',',
    'a,,b',
    'a b',
    'a=b=c',
    'a in b',
    'a in (b',
    'a>b',
    '=a',
    'a=b;c=d',
    'a/b/c',
    'a'.repeat(5000),
  ]) {
    t.throws(() => parseSelector(text), text.slice(0, 20));
  }
});

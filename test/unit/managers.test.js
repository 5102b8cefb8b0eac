// Who wrote what, read from a Service's managedFields.
import t from 'tap';
import { VALUE } from '../../dev/objects.js';
import { appliersOf, restoreManagers, APPLIED_BY, writerOf } from '../../src/kube-vip/plan/managers.ts';
import { authorsOf } from '../../src/direct/plan/authors.ts';
import { table } from '../support/table.js';

const fields = (...path) => path.reduceRight((inner, step) => ({ [step]: inner }), {});
const entry = (manager, operation, keys, more) => ({
  manager,
  operation,
  apiVersion: 'v1',
  fieldsType: 'FieldsV1',
  fieldsV1: { 'f:metadata': { 'f:annotations': Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) } },
  ...more,
});
const managedBy = (managedFields, annotations) => ({ metadata: { managedFields, annotations } });
const ofStatus = entry('helm', 'Apply', [VALUE], { subresource: 'status' });
const bystanders = [{ manager: 'bare' }, entry('spec', 'Apply', [], { fieldsV1: fields('f:spec') })];

table(
  t,
  'who wrote the value, and who applies it',
  (entries) => [writerOf(managedBy(entries), VALUE), appliersOf(managedBy(entries), [VALUE, 'other'])],
  [
    [undefined, [undefined, undefined]],
    [
      [...bystanders, entry('nodevip', 'Update', [VALUE]), entry('helm', 'Apply', ['note'])],
      [undefined, undefined],
    ],
    [
      [entry('helm', 'Apply', [VALUE]), entry('python', 'Update', [VALUE])],
      ['python', [['helm', VALUE]]],
    ],
    [[ofStatus], ['helm', undefined]],
  ],
);

t.test('a key goes back to the manager that applied it', async (t) => {
  const back = (entries, lent = JSON.stringify([['helm', VALUE]])) =>
    restoreManagers(managedBy(entries, { [APPLIED_BY]: lent }));
  const [ours, oursAfter] = [[VALUE, 'record'], ['record']].map((keys) => entry('nodevip', 'Update', keys));
  const others = [...bystanders, ofStatus, entry('helm', 'Update', [VALUE])];
  t.strictSame(back([...others, ours, entry('helm', 'Apply', ['note'])]), {
    managedFields: [...others, oursAfter, entry('helm', 'Apply', ['note', VALUE])],
    annotations: { [APPLIED_BY]: null },
  });
  t.strictSame(
    back([ours]).managedFields,
    [oursAfter, entry('helm', 'Apply', [VALUE])],
    'even if its entry is gone',
  );
  t.strictSame(back([ours], '[["helm"]]').managedFields, [ours], 'an unreadable note changes nothing');
});

const INGRESS = fields('f:status', 'f:loadBalancer', 'f:ingress');
const CONDITION = fields('f:status', 'f:conditions', 'k:{"type":"nodevip.io/Published"}');
const IGNORE = fields('f:metadata', 'f:annotations', 'f:kube-vip.io/ignore');

table(
  t,
  'which parts of a direct Service others wrote',
  (byManager) => {
    const entries = Object.entries(byManager).map(([manager, fieldsV1]) => ({ manager, fieldsV1 }));
    const { ingress, isOtherInstall, isIgnoreTheirs } = authorsOf([...bystanders, ...entries], 'us-direct');
    return [ingress, isOtherInstall, isIgnoreTheirs];
  },
  [
    [{ 'us-direct': INGRESS, k3s: INGRESS }, [undefined, false, false]],
    [{ k3s: INGRESS }, ['k3s', false, false]],
    [{ 'second-direct': CONDITION, velero: CONDITION }, [undefined, true, false]],
    [{ velero: CONDITION }, [undefined, false, false]],
    [{ kubectl: IGNORE }, [undefined, false, true]],
  ],
);

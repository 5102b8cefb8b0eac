// The API server's account of who wrote a Service's status, with one entry for each field.
import { isDeepStrictEqual } from 'node:util';

const nested = (path) => path.reduceRight((inner, step) => ({ [step]: inner }), {});

/** By path, as JSON. */
function fieldsOf({ status }) {
  const conditions = (status?.conditions ?? []).map((condition) => [
    ['f:status', 'f:conditions', `k:{"type":"${condition.type}"}`],
    condition,
  ]);
  const fields = [
    [['f:status', 'f:loadBalancer', 'f:ingress'], status?.loadBalancer?.ingress],
    ...conditions,
  ];
  return new Map(fields.map(([path, value]) => [JSON.stringify(nested(path)), value]));
}

/** Whoever changes a field takes it over. */
export function withManager(old, service, manager) {
  const [before, after] = [old, service].map(fieldsOf);
  const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
    (field) => !isDeepStrictEqual(before.get(field), after.get(field)),
  );
  if (changed.length === 0) return service;
  const managedFields = [
    ...(service.metadata.managedFields ?? []).filter(
      ({ fieldsV1 }) => !changed.includes(JSON.stringify(fieldsV1)),
    ),
    ...changed
      .filter((field) => after.get(field))
      .map((field) => ({ manager, operation: 'Update', subresource: 'status', fieldsV1: JSON.parse(field) })),
  ];
  return { ...service, metadata: { ...service.metadata, managedFields } };
}

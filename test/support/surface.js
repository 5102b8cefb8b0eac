// The names that users build on, as lists that two releases can be compared by.
const sorted = (names) => [...new Set(names)].sort((a, b) => (a < b ? -1 : 1));

export const DAEMONS = ['serve', 'tailscale', 'allocator', 'cilium-egress', 'direct'];

/** The flags and variables in a command's help. One that only an example names does not count. */
export const namesInHelp = (help) =>
  sorted(help.split('Examples:')[0].match(/(?<![\w-])(--[a-z][-a-z]*|-[a-zA-Z](?=,)|[A-Z]+(_[A-Z]+)+)/g));

/** Such as `services[].stored: string`. A null says nothing of the type, so it gives only the path. */
export function fieldsOf(value, path = '') {
  if (value === null) return [path];
  if (Array.isArray(value)) return sorted([path, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))]);
  if (typeof value !== 'object') return [path, `${path}: ${typeof value}`];
  const inner = Object.entries(value).flatMap(([key, item]) => fieldsOf(item, path ? `${path}.${key}` : key));
  return sorted([path, ...inner].filter(Boolean));
}

/** The fields of each report. `run` runs the executable. */
export async function reportFields(run) {
  const reports = { sweep: ['sweep', '--dry-run'], explain: ['explain', '-A'], status: ['status'] };
  const fields = {};
  for (const [name, args] of Object.entries(reports))
    fields[name] = fieldsOf(JSON.parse((await run([...args, '-o', 'json'])).stdout));
  return fields;
}

/** Each metric with its type, and each series with its labels. */
export async function seriesOf(daemon) {
  const text = await (await fetch(`${daemon.opsUrl}/metrics`)).text();
  return sorted(text.match(/^nodevip_(?!\w+_bucket)\S+|(?<=^# TYPE )nodevip_.*/gm));
}

/** What each daemon's metrics show once it has been through the recorded objects. */
const DONE = {
  serve: 'nodevip_services{reason="Held"}',
  direct: 'nodevip_direct_services{reason="PortConflict"}',
  tailscale: 'nodevip_tailscale_proxies{state="ready"}',
  allocator: 'nodevip_allocator_services{state="allocated"}',
  'cilium-egress': 'nodevip_egress_gateways{state="placed"}',
};

export const hasSettled = async (name, daemon) =>
  (await daemon.metric(DONE[name])) === 1 &&
  (await daemon.metric('nodevip_reconciles_total{outcome="done"}')) > 0 &&
  (await daemon.metric('nodevip_queue_depth')) === 0;

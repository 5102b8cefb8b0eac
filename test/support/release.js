// Puts what an earlier release stored on a fresh control plane, under today's chart: a cluster just after an upgrade.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';
import { text } from 'node:stream/consumers';
import forge from 'node-forge';
import { parse } from 'yaml';
import { aimWebhook, applyManifests, NAMESPACE, webhookPath } from '../../dev/install.js';
import { servicePath } from '../../dev/objects.js';
import { installCrd } from './cilium.js';
import { startCluster } from './cluster.js';
import { createProxyNamespace } from './tailscale.js';

export const TLS_SECRET = `/api/v1/namespaces/${NAMESPACE}/secrets/nodevip-tls`;
export const HISTORY = 'nodevip.io/node-history';
export const leasePath = (name) => `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/${name}`;

export const readFixture = (release, name) =>
  parse(readFileSync(new URL(`../fixtures/${release}/${name}.yaml`, import.meta.url), 'utf8'));

/** The same certificate, in base64, signed again with its lifetime moved to begin at `from`. */
export function redate(encoded, caKey, from) {
  const certificate = forge.pki.certificateFromPem(atob(encoded));
  const { notBefore, notAfter } = certificate.validity;
  const start = from ?? notBefore.getTime();
  certificate.validity = { notBefore: new Date(start), notAfter: new Date(start + (notAfter - notBefore)) };
  certificate.sign(forge.pki.privateKeyFromPem(atob(caKey)), forge.md.sha256.create());
  return btoa(forge.pki.certificateToPem(certificate).replaceAll('\r', ''));
}

/** They are always a month old. As recorded they would one day be due for renewal, and later expire. */
async function restoreCertificates({ api }, { tlsSecret, caBundle }) {
  const from = Date.now() - 30 * 86_400_000;
  const aged = (certificate) => redate(certificate, tlsSecret['ca.key'], from);
  const data = { ...tlsSecret, 'ca.crt': aged(tlsSecret['ca.crt']), 'tls.crt': aged(tlsSecret['tls.crt']) };
  await api.patch(TLS_SECRET, { data });
  await api.jsonPatch(webhookPath(), [
    { op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: aged(caBundle) },
  ]);
}

async function restoreObjects({ api }, objects) {
  const newUids = new Map();
  for (const [path, recorded] of Object.entries(objects)) {
    // The server chooses UIDs, and one object may name another's.
    const json = JSON.stringify(recorded).replaceAll(/[-\da-f]{36}/g, (uid) => newUids.get(uid) ?? uid);
    const { metadata, status, ...rest } = JSON.parse(json);
    const { uid, resourceVersion: _, managedFields, ...kept } = metadata;
    newUids.set(uid, (await api.post(dirname(path), { ...rest, metadata: kept })).metadata.uid);
    if (status) await api.patch(`${path}/status`, { status });
    if (managedFields) await api.patch(path, { metadata: { managedFields } });
  }
}

/** Records name versions of the cluster that they were made in, and an upgrade does not turn those back. */
async function passVersions({ api }, objects) {
  const newest = Math.max(...Object.values(objects).map(({ metadata }) => Number(metadata.resourceVersion)));
  for (let version = 0; version <= newest;) {
    const patch = { metadata: { annotations: { version: String(version) } } };
    version = Number((await api.patch('/api/v1/namespaces/default', patch)).metadata.resourceVersion);
  }
}

/** A history lasts 30 s. Only its deadlines are moved. */
function unexpired(annotations) {
  const history = annotations[HISTORY]?.replaceAll(/(?<="until":)\d+/g, Date.now() + 3_600_000);
  return { ...annotations, [HISTORY]: history };
}

/** Every version that a Service has had since then. */
export async function versionsSince({ api }, version) {
  const watch = await api.open(
    'GET',
    `${servicePath()}?watch=true&timeoutSeconds=1&resourceVersion=${version}`,
  );
  const events = (await text(watch))
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const failure = events.find(({ type }) => type === 'ERROR');
  if (failure) throw new Error(failure.object.message);
  return events.map(({ object }) => object);
}

export async function startUpgradedCluster(t, stored) {
  const cluster = await startCluster(t);
  await createProxyNamespace(cluster.api);
  await cluster.api.delete(webhookPath());
  await applyManifests(cluster, stored.values);
  await aimWebhook(cluster, cluster.webhookPort);
  await installCrd(cluster);
  await passVersions(cluster, stored.objects);
  await restoreCertificates(cluster, stored);
  await restoreObjects(cluster, stored.objects);
  for (const [name, annotations] of Object.entries(stored.leases))
    await cluster.api.patch(leasePath(name), { metadata: { annotations: unexpired(annotations) } });
  writeFileSync(join(cluster.folder, 'pool.json'), JSON.stringify(stored.allocations));
  cluster.restoredAt = (await cluster.api.get(servicePath())).metadata.resourceVersion;
  return cluster;
}

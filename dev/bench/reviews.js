// Reviews sent straight to both webhooks.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createApi } from '../api.js';
import { webhookPath } from '../install.js';
import { loadBalancer, servicePath, VALUE } from '../objects.js';
import { cpuTicks, peakMiB } from '../process-usage.js';
import { freePort, mustRun, start, until } from '../processes.js';
import { figure, interleave, pooledP99s, timed } from './figures.js';

const PROBE_EVERY_MS = 5;
const REVIEW_BYTES = 3072;

/** A real Service with its managed fields, and labels up to the size. */
export async function typicalReview({ api }) {
  const selector = { 'app.kubernetes.io/name': 'web', 'app.kubernetes.io/instance': 'shop' };
  const ports = [80, 443].map((port) => ({ name: `port-${port}`, port, targetPort: 8000 + port }));
  const object = await api.post(
    `${servicePath()}?dryRun=All`,
    loadBalancer('web', { spec: { selector, ports } }),
  );
  delete object.metadata.annotations;
  const kind = { group: '', version: 'v1', kind: 'Service' };
  const request = { uid: crypto.randomUUID(), kind, operation: 'CREATE', namespace: 'default', object };
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
  for (let index = 0; JSON.stringify(review).length < REVIEW_BYTES; index++) {
    object.metadata.labels[`example.com/label-${index}`] = 'a-value-of-an-ordinary-length';
    object.metadata.managedFields[0].fieldsV1['f:metadata']['f:labels'][`f:example.com/label-${index}`] = {};
  }
  return review;
}

/** Gives a function that sends the review and gives the value in the patch. */
async function senderTo(rig, { port }, review) {
  const ca = atob((await rig.api.get(webhookPath())).webhooks[0].clientConfig.caBundle);
  const client = createApi({ server: `https://127.0.0.1:${port}`, ca });
  return async () => JSON.parse(atob((await client.post('/mutate', review)).response.patch))[0].value[VALUE];
}

/** With the certificate that the Go webhook was given. */
async function startBareFastify(rig, review) {
  const [script, port] = [fileURLToPath(new URL('bare-fastify.js', import.meta.url)), await freePort()];
  const args = [script, rig.plane.folder, String(port), VALUE, rig.value];
  const server = Object.assign(start(process.execPath, args), { port });
  await until('the bare server', await senderTo(rig, server, review));
  return server;
}

export async function measureThroughput(rig, rounds) {
  const [review, script] = [await typicalReview(rig), join(rig.plane.folder, 'review.lua')];
  writeFileSync(
    script,
    `wrk.method = "POST"\nwrk.headers["content-type"] = "application/json"\nwrk.body = [==[${JSON.stringify(review)}]==]\n`,
  );
  async function load(webhook) {
    const [url, before] = [`https://127.0.0.1:${webhook.port}/mutate`, cpuTicks(webhook)];
    const { stdout } = await mustRun('wrk', ['-t1', '-c16', '-d2s', '-s', script, url]);
    const cpuSeconds = (cpuTicks(webhook) - before) / 100;
    assert.doesNotMatch(stdout, /Non-2xx|Socket errors/);
    assert.equal(await (await senderTo(rig, webhook, review))(), rig.value);
    return /(\d+) requests in/.exec(stdout)[1] / cpuSeconds;
  }
  const fastify = await startBareFastify(rig, review);
  const sides = { ours: () => load(rig.replica), bare: () => load(fastify), go: () => load(rig.peer) };
  await interleave(1, sides);
  const { ours, bare, go } = await interleave(rounds, sides);
  const [ourPeak, barePeak, goPeak] = [rig.replica, fastify, rig.peer].map((server) => [peakMiB(server)]);
  await fastify.stop();
  for (const outcome of ['unchanged', 'unreadable'])
    assert.equal(await rig.replica.metric(`nodevip_reviews_total{outcome="${outcome}"}`), 0);
  return [
    figure('Reviews per CPU second, beside bare Fastify', '', ours, bare, { atLeast: 0.8 }),
    figure('Beside Go', '', ours, go),
    figure('Peak memory, beside bare Fastify', ' MiB', ourPeak, barePeak, { atMost: 90, absolute: true }),
    figure('Beside Go', ' MiB', ourPeak, goPeak),
  ];
}

/**
 * Sends reviews to both webhooks while `work` runs, and while nothing does. The Go webhook has no part in the work, so it
 * shows what the busy machine alone costs.
 */
export async function measureLatencyDuring(rig, what, work, { rounds, pools }) {
  const review = await typicalReview(rig);
  const senders = [await senderTo(rig, rig.replica, review), await senderTo(rig, rig.peer, review)];
  async function probe(during) {
    let isDone = false;
    const sample = async (send) => {
      const times = [];
      for (; !isDone; await sleep(PROBE_EVERY_MS))
        times.push(await timed(async () => assert.match(await send(), /^203\.0\.113\./)));
      return times;
    };
    return Promise.all([...senders.map(sample), during().finally(() => (isDone = true))]);
  }
  for (let warmUp = 0; warmUp < 1000; warmUp++) await Promise.all(senders.map((send) => send()));
  const { busy, idle } = await interleave(rounds, {
    busy: () => work(probe),
    idle: () => probe(() => sleep(2000)),
  });
  const p99s = (results, side) =>
    pooledP99s(
      results.map((result) => result[side]),
      pools,
    );
  const target = { atMost: 2 };
  return [
    figure(`A review's p99 during ${what}, beside Go's`, ' ms', p99s(busy, 0), p99s(busy, 1), target),
    figure('Beside its own when idle', ' ms', p99s(busy, 0), p99s(idle, 0), target),
  ];
}

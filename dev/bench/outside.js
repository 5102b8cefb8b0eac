// A change, timed as a user sees it: by a watch, and not by what nodevip says of itself.
import { createInterface } from 'node:readline';

const PATIENCE_MINUTES = 20;

async function* oneWatch(api, path, resourceVersion) {
  const query = new URLSearchParams({ watch: true, resourceVersion, timeoutSeconds: 600 });
  const watch = await api.open('GET', `${path}?${query}`);
  try {
    for await (const line of createInterface({ input: watch })) {
      const { type, object } = JSON.parse(line);
      if (type === 'ADDED' || type === 'MODIFIED') yield object;
      else if (type !== 'DELETED') throw new Error(`The watch of ${path} failed: ${line}`);
    }
  } finally {
    watch.destroy();
  }
}

/** The API server closes a watch that falls behind, so each one goes on from where the last ended. */
async function* changesSince(api, path, resourceVersion) {
  const deadline = Date.now() + PATIENCE_MINUTES * 60_000;
  while (Date.now() < deadline) {
    for await (const object of oneWatch(api, path, resourceVersion)) {
      resourceVersion = object.metadata.resourceVersion;
      yield object;
    }
  }
}

/** Milliseconds from the start of `change()` until a watch has shown `count` objects that `hasArrived` accepts. */
export async function timeChange({ api, count, hasArrived, change, path = '/api/v1/services' }) {
  const { resourceVersion } = (await api.get(`${path}?limit=1`)).metadata;
  const arrived = new Set();
  async function lastArrival() {
    for await (const object of changesSince(api, path, resourceVersion)) {
      if (hasArrived(object)) arrived.add(object.metadata.uid);
      if (arrived.size === count) return performance.now();
    }
    throw new Error(`The change reached only ${arrived.size} of ${count} in ${path}.`);
  }
  const startedAt = performance.now();
  const [endedAt] = await Promise.all([lastArrival(), change()]);
  return endedAt - startedAt;
}

// `--cleanup`, for the controllers that put a finalizer on Services.
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, PlainError } from '../kube/errors.ts';
import { namedBy, type Named } from '../model/names.ts';
import { count } from '../model/text.ts';
import { requireStopped, type Cleanup } from '../runtime/stopped-controller.ts';

const MAX_ATTEMPTS = 5;

async function whyNotReleased(cleanup: Cleanup, key: string, attempt = 1): Promise<string | undefined> {
  try {
    await cleanup.release(key);
    return undefined;
  } catch (error) {
    if (hasStatus(error, 404, 409) && attempt < MAX_ATTEMPTS)
      return whyNotReleased(cleanup, key, attempt + 1);
    if (error instanceof PlainError) return error.message;
    throw error;
  }
}

/** Gives the exit code. A Service that fails does not stop the rest. */
export async function runCleanup(client: KubeClient, lease: Named, cleanup: Cleanup): Promise<number> {
  await requireStopped(client, lease);
  let [removed, failed] = [0, 0];
  for (const key of await cleanup.find()) {
    const isNode = namedBy(key).namespace === undefined;
    const error = await whyNotReleased(cleanup, key);
    process.stdout.write(`${isNode ? 'Node ' : ''}${key}: ${error ? `failed. ${error}` : 'removed'}\n`);
    if (error) failed++;
    else if (!isNode) removed++;
  }
  process.stdout.write(
    `Cleaned up after ${count(removed, 'Service')}${failed ? `, and ${failed} failed` : ''}.\n`,
  );
  return failed ? 1 : 0;
}

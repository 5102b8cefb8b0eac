import { noteRefusal, Refusal } from '../kube/errors.ts';

type Fields = Record<string, unknown> | undefined;

/** The name of the first field of a merge patch that the stored object does not show. */
function firstUndone(patch: unknown, stored: unknown, name: string): string | undefined {
  if (patch === undefined) return undefined;
  if (patch === null || typeof patch !== 'object') return patch === (stored ?? null) ? undefined : name;
  const isList = Array.isArray(patch);
  if (isList && patch.length !== ((stored ?? []) as unknown[]).length) return name;
  for (const [key, value] of Object.entries(patch)) {
    const undone = firstUndone(value, (stored as Fields)?.[key], key);
    if (undone) return isList ? name : undone;
  }
  return undefined;
}

/** Throws a `Refusal` if the patch was denied, or if a webhook reverted it, which the API server reports as success. */
export async function verified<Raw>(patch: object, reply: Promise<Raw>): Promise<Raw> {
  const stored = await reply.catch(noteRefusal);
  const undone = firstUndone(patch, stored, '');
  if (!undone) return stored;
  throw new Refusal(`An admission webhook undid the change to ${undone}. Find it, and exempt nodevip.`);
}

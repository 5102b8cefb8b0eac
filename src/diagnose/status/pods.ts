// Why a workload's pods do not run.
import type { V1DaemonSet, V1Deployment, V1Pod } from '@kubernetes/client-node';
import { formatSelector, fromLabelSelector } from '../../model/selector.ts';
import { shorten } from '../../model/text.ts';
import type { Access } from '../access.ts';
import { problem, type Finding, type ObjectRef } from '../finding.ts';
import { PODS } from '../resources.ts';

export interface PodTrouble {
  /** Set if the image is what is lacking. */
  image: string | undefined;
  /** Such as "pod nodevip-abc is in CrashLoopBackOff". */
  text: string;
}

const IMAGE_FAULTS = ['ImagePullBackOff', 'ErrImagePull', 'ErrImageNeverPull', 'InvalidImageName'];

function troubleOf({ metadata, status }: V1Pod): PodTrouble | undefined {
  const waiting = status?.containerStatuses?.find(({ state }) => state?.waiting?.reason);
  const unscheduled = status?.conditions?.find(
    ({ type, status: is }) => type === 'PodScheduled' && is === 'False',
  );
  const { reason, message } = waiting?.state?.waiting ?? unscheduled ?? {};
  if (!reason) return undefined;
  const text = `pod ${metadata?.name}: ${reason}${message ? ` (${shorten(message, 200)})` : ''}`;
  return { image: IMAGE_FAULTS.includes(reason) ? waiting?.image : undefined, text };
}

export async function readTrouble(
  access: Access,
  { metadata, spec }: V1Deployment | V1DaemonSet,
): Promise<PodTrouble | undefined> {
  const labelSelector = formatSelector(fromLabelSelector(spec?.selector));
  const troubles = await access.listIfAllowed({
    resource: PODS,
    namespace: metadata?.namespace,
    labelSelector,
    slim: troubleOf,
  });
  return troubles?.find(({ image }) => image) ?? troubles?.[0];
}

export function imageFinding(object: ObjectRef, { image, text }: PodTrouble): Finding {
  return problem('ImageNotPulled', object, `${image}, for ${text}`);
}

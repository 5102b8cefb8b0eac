// The findings that a sweep by hand would end. Its command names the install, since there may be several.
import type { Reason } from '../model/reasons.ts';
import type { Finding } from './finding.ts';
import type { Snapshot } from './snapshot.ts';

const SWEEPS_OTHERS = 'A sweep brings every other Service up to date too.';

const FLAGS: Partial<Record<Reason, string>> = {
  Stale: '',
  SweepFailing: '',
  OwnedByAnotherInstall: ' --adopt',
};

/** `owner` is the other install that has the Service, if one does. */
export function withSweep(finding: Finding, snapshot: Snapshot, owner = ''): Finding {
  const { policy, configMap, nodevip, evidence } = snapshot;
  const flags = FLAGS[finding.reason];
  if (flags === undefined) return finding;
  if (finding.reason === 'OwnedByAnotherInstall' && evidence.liveLeases.has(owner))
    return { ...finding, remedy: 'That install is running. Keep the selectors of the two apart.' };
  // Without the install's settings, a sweep would be refused or go by a guess.
  if (configMap !== 'read') return finding;
  return {
    ...finding,
    remedy: `${finding.remedy} ${SWEEPS_OTHERS}`,
    commands: [`${nodevip} sweep${flags} --name=${policy.name} --system-namespace=${policy.systemNamespace}`],
  };
}

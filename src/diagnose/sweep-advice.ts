// The findings that a sweep by hand would end. Its command names the install, since there may be several.
import { readOwners } from '../kube-vip/plan/ownership.ts';
import type { Reason } from '../model/reasons.ts';
import type { Finding } from './finding.ts';
import type { ListedService, Snapshot } from './snapshot.ts';

const SWEEPS_OTHERS = 'A sweep brings every other Service up to date too.';

const FLAGS: Partial<Record<Reason, string>> = {
  Stale: '',
  SweepFailing: '',
  OwnedByAnotherInstall: ' --adopt',
};

export function withSweep(finding: Finding, snapshot: Snapshot, service?: ListedService): Finding {
  const { policy, configMap, nodevip, evidence } = snapshot;
  const flags = FLAGS[finding.reason];
  if (flags === undefined) return finding;
  const owner = service && readOwners(service, service, policy).rival;
  if (finding.reason === 'OwnedByAnotherInstall' && evidence.liveLeases.has(owner ?? ''))
    return { ...finding, remedy: 'That install is running. Keep the selectors of the two apart.' };
  // Without the install's settings, a sweep would be refused or go by a guess.
  if (configMap !== 'read') return finding;
  return {
    ...finding,
    remedy: `${finding.remedy} ${SWEEPS_OTHERS}`,
    commands: [`${nodevip} sweep${flags} --name=${policy.name} --system-namespace=${policy.systemNamespace}`],
  };
}

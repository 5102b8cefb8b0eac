// Whose an address on the host is. kube-vip's mark does not say: it is missing below 1.0, differs on 32 bits, and lands on
// a host's own /32 once kube-vip has taken that.

/** `undecided`: kube-vip holds it, and it may have been the host's before. */
export type Owner = 'host' | 'kube-vip' | 'undecided';

/** What the agent knows without asking. */
export interface HostEvidence {
  /** It has a prefix length and a lifetime that kube-vip gives. */
  fitsKubeVip: boolean;
  /** Deprecated for good, as kube-vip's are since 1.0. */
  isMarked: boolean;
  /** The kube-vip of this host has been seen to mark its addresses. */
  hostMarks: boolean;
  /** A default route sends from it. */
  isRouteSource: boolean;
  /** How this host's Node names it. */
  namedAs: 'external' | 'internal' | undefined;
  /** A person has said that it is not the host's. */
  isDeclaredFloating: boolean;
  /** What the agent last knew. Undefined if it never saw the host without the address. */
  before: Owner | 'absent' | undefined;
}

/** What the Services and the other Nodes say. */
export interface ClusterEvidence {
  /** A Service asks kube-vip for it. */
  isListed: boolean;
  /** kube-vip names this host on such a Service. */
  isAnnouncedHere: boolean;
  isNamedElsewhere: boolean;
}

/** Undefined if the cluster must be asked. */
export function judgeAlone(evidence: HostEvidence): Owner | undefined {
  const { fitsKubeVip, isMarked, hostMarks, isRouteSource, namedAs, isDeclaredFloating, before } = evidence;
  if (!fitsKubeVip) return 'host';
  if (isDeclaredFloating) return 'kube-vip';
  if (before && before !== 'absent') return before;
  if (isMarked) return isRouteSource && !before ? 'host' : undefined;
  return hostMarks || isRouteSource || namedAs === 'internal' ? 'host' : undefined;
}

export function judgeWith({ isMarked, namedAs, before }: HostEvidence, cluster: ClusterEvidence): Owner {
  const { isListed, isAnnouncedHere, isNamedElsewhere } = cluster;
  const isHeld = isListed && (isMarked || isAnnouncedHere || (isNamedElsewhere && !namedAs));
  if (!isHeld) return 'host';
  // A floating address on its own Node looks just like one that kube-vip took from that Node.
  return namedAs && before !== 'absent' ? 'undecided' : 'kube-vip';
}

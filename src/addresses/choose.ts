// The addresses that a Service should have, however they are delivered.
import { joinAddresses, sortedUnique, type Address, type Family } from '../model/address.ts';
import type { Notice } from '../model/reasons.ts';
import { forFamilies, isLeftOut, screen, type Guards } from './guards.ts';
import { summarize, type LeftOut } from './left-out.ts';
import type { Selection } from './selection.ts';
import type { NodeView } from './node-view.ts';
import { DEFAULT_GATEWAY, type Candidate, type Inputs } from './inputs.ts';

/** What the decision knows of the cluster. */
export interface ClusterView {
  nodes: NodeView;
  /** The resource version up to which `nodes` is known to be current. */
  version: string;
  /** The families of the Service ranges, the primary one first. */
  families: readonly Family[];
}

export interface Sourced {
  address: Address;
  source: string;
}

export interface AddressList {
  inputs: Inputs;
  selection: Selection;
  /** The stored addresses that stand in for the Nodes'. */
  standIns: readonly Sourced[];
  /** Those from the Service and the settings. */
  own: readonly Sourced[];
  /** Those of the last two kinds that are not listed. `NodeView.survey` has the Nodes'. */
  leftOut: readonly LeftOut[];
  /** The canonical list, which may be empty. */
  value: string;
  /** The listed addresses that no Node and no stand-in accounts for. */
  onlyOwn: ReadonlySet<string>;
  warnings: readonly Notice[];
}

/** With `held`, those addresses take the place of the selection's. When to hold is up to the way of delivering. */
export function choose(
  inputs: Inputs,
  guards: Guards,
  selection: Selection,
  held?: readonly string[],
): AddressList {
  const leftOut: LeftOut[] = [];
  const admit = (candidate: Candidate): Sourced[] => {
    const { source } = candidate;
    const verdict = forFamilies(screen(candidate, guards), source, inputs.nodeQuery.families);
    if (!isLeftOut(verdict)) return [{ address: verdict, source }];
    leftOut.push(verdict);
    return [];
  };

  const own = inputs.candidates.flatMap(admit);
  const standIns = (held ?? []).flatMap((text) => admit({ text, source: 'the stored value' }));
  const base = held ? standIns.map(({ address }) => address) : selection.addresses;

  const onlyOwn = new Set(own.map(({ address }) => address.text));
  if (onlyOwn.size > 0) for (const { text } of base) onlyOwn.delete(text);
  const isNodesAlone = !held && onlyOwn.size === 0;
  // The default gateway is meant for Services of its own family, and is no fault of the others.
  const faulty = leftOut.filter(
    ({ reason, source }) => reason !== 'OtherFamily' || source !== DEFAULT_GATEWAY,
  );
  return {
    inputs,
    selection,
    standIns,
    own,
    leftOut,
    value: isNodesAlone
      ? selection.value
      : joinAddresses(sortedUnique(base.concat(own.map(({ address }) => address)))),
    onlyOwn,
    warnings: [...summarize(faulty), ...selection.warnings],
  };
}

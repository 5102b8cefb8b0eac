// What the cluster says of the Services that are to be tried.
import { addressesOf } from '../diagnose/exposure.ts';
import { groupBy, type Finding } from '../diagnose/finding.ts';
import { placesOf, type Place } from '../diagnose/networks.ts';
import type { ListedService, Snapshot } from '../diagnose/snapshot.ts';
import type { OptionalController } from '../diagnose/status/optional-controllers.ts';
import { surveyServices, type ServiceRow } from '../diagnose/status/services.ts';
import { keyOf } from '../model/names.ts';
import type { Listing } from './targets.ts';

export interface Known {
  snapshot: Snapshot;
  services: readonly ListedService[];
  places: ReadonlyMap<string, Place>;
  /** What `status` would say. */
  rowOf: (service: ListedService) => ServiceRow | undefined;
  findingsOf: (service: ListedService) => readonly Finding[];
}

export function knownOf(
  snapshot: Snapshot,
  candidates: readonly ListedService[],
  controllers: readonly OptionalController[],
): Known {
  const keys = new Set(candidates.map(keyOf));
  const isAsked = (service: ListedService): boolean => keys.has(keyOf(service));
  const survey = surveyServices(snapshot, controllers, isAsked);
  const rows = new Map(survey.rows.map((row) => [keyOf(row), row]));
  const findings = groupBy(
    survey.findings,
    ({ subject: { kind, namespace, name = '' } }) => kind === 'Service' && keyOf({ namespace, name }),
  );
  return {
    snapshot,
    services: snapshot.services.filter(isAsked),
    places: placesOf(snapshot.cluster?.nodes.nodes ?? []),
    rowOf: (service) => rows.get(keyOf(service)),
    findingsOf: (service) => findings.get(keyOf(service)) ?? [],
  };
}

export function listingsOf({ snapshot, services, rowOf }: Known, areNamed: boolean): Listing[] {
  const owned = groupBy(snapshot.services, ({ ownerUid }) => ownerUid);
  return services.flatMap((service) => {
    const row = rowOf(service);
    const isOurs = !service.isDeleting && (row?.controller || row?.stored || row?.reason === 'NoAddress');
    if (!areNamed && !isOurs) return [];
    // Behind NAT, a companion lists the private address on its behalf.
    const companions = (service.uid && owned.get(service.uid)) || [];
    const listed = [service, ...companions].flatMap(({ ingress }) => ingress);
    return { service, addresses: [...new Set([...(row ? addressesOf(row) : []), ...listed])] };
  });
}

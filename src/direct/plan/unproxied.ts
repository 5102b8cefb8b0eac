import { lookup, type StringMap } from '../../model/string-map.ts';

/** kube-proxy passes over a Service that has one of these, whatever its value. Its traffic then reaches the host. */
export const UNPROXIED_LABELS = [
  'service.kubernetes.io/service-proxy-name',
  'service.kubernetes.io/headless',
];

export const unproxiedBy = (labels: StringMap | undefined): string[] =>
  UNPROXIED_LABELS.filter((key) => lookup(labels, key) !== undefined);

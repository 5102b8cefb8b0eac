import type { V1Service } from '@kubernetes/client-node';
import type { WatchCache } from '../../kube/watch-cache.ts';
import type { Term } from '../../runtime/controller.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { DirectCluster } from '../plan/cluster.ts';
import type { DirectService } from '../plan/service.ts';

/** What the writers beside the status's need, for one term. */
export interface WriterParts {
  runtime: Runtime;
  term: Term;
  services: WatchCache<V1Service, DirectService>;
  cluster: DirectCluster;
}

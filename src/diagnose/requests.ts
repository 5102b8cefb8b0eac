// The Service that a name or a file stands for.
import type { V1Service } from '@kubernetes/client-node';
import { ApiError, ignoring, PlainError } from '../kube/errors.ts';
import { pathOf, SERVICES } from '../kube/paths.ts';
import { keyOf, type Named } from '../model/names.ts';
import { matches, type Selector } from '../model/selector.ts';
import type { Access } from './access.ts';
import { isOfInterest, storedAs, type ServiceRequest } from './assessment.ts';
import { applied } from './manifest/apply.ts';
import { slimListed, takeSnapshot, type Settings, type Snapshot } from './snapshot.ts';

async function storedRequest(
  { client }: Access,
  named: Named,
  settings: Settings,
  takesFiles: boolean,
): Promise<ServiceRequest> {
  const raw = await client.get<V1Service>(pathOf(SERVICES, named)).catch(ignoring(404));
  if (!raw) {
    const others = takesFiles ? 'look in all with -A, or give its file with -f' : 'or look in all with -A';
    throw new PlainError(`There is no Service ${keyOf(named)}. Name its namespace with -n, ${others}.`);
  }
  return storedAs(slimListed(raw, settings));
}

/** Asks the API server with a dry run. Any other refusal, such as of the right to create, says nothing of the file. */
async function whyInvalid(
  { client }: Access,
  service: V1Service,
  namespace: string,
): Promise<string | undefined> {
  try {
    await client.create(pathOf(SERVICES, { namespace }), service, { query: { dryRun: 'All' } });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 422) return error.said.replace(/^Service "[^"]*" is invalid: /, '');
  }
  return undefined;
}

async function fileRequest(
  access: Access,
  next: V1Service,
  namespace: string,
  settings: Settings,
): Promise<ServiceRequest> {
  const name = next.metadata?.name;
  const raw = (name && (await access.get<V1Service>(SERVICES, { namespace, name }))) || undefined;
  const service = slimListed(applied(next, namespace, raw), settings);
  const stored = raw && slimListed(raw, settings);
  // Unlike the dry run, this needs no right.
  const lacksPorts =
    service.ports.length === 0 && service.type !== 'ExternalName' && next.spec?.clusterIP !== 'None';
  const refusal = lacksPorts
    ? 'it has no spec.ports'
    : !stored && (await whyInvalid(access, next, namespace));
  if (refusal) throw new PlainError(`The API server would refuse the Service ${keyOf(service)}: ${refusal}.`);
  const staysLoadBalancer = stored?.type === 'LoadBalancer' && service.type === stored.type;
  if (staysLoadBalancer && service.loadBalancerClass !== stored.loadBalancerClass)
    access.say(
      `The API server would refuse to change the loadBalancerClass of ${keyOf(service)}. Create it again.`,
    );
  return { service, stored };
}

export interface Question {
  /** Absent if the command takes no file. */
  documents?: readonly { document: V1Service; namespace: string }[];
  /** One without a namespace is looked for in all. */
  names: readonly Named[];
  /** Nothing is named, so every Service of interest is meant: those in `home`, or in all namespaces. */
  isForAll: boolean;
  home: string;
  allNamespaces: boolean;
  selector: Selector;
}

export async function findRequests(
  access: Access,
  settings: Settings,
  question: Question,
): Promise<{ snapshot: Snapshot; requests: ServiceRequest[] }> {
  const { documents, names, isForAll, home, allNamespaces, selector } = question;
  const requests: ServiceRequest[] = [];
  for (const { document, namespace } of documents ?? [])
    requests.push(await fileRequest(access, document, namespace, settings));
  for (const named of names)
    if (named.namespace) requests.push(await storedRequest(access, named, settings, documents !== undefined));
  const namespaces = requests.length > 0 ? requests.map(({ service }) => service.namespace) : [home];
  const snapshot = await takeSnapshot(access, settings, { namespaces, isOnlyThere: !allNamespaces });

  const listed = snapshot.services.filter(({ namespace }) => allNamespaces || namespace === home);
  const anywhere = names
    .filter(({ namespace }) => !namespace)
    .flatMap(({ name }) => {
      const found = listed.filter((service) => service.name === name);
      if (found.length > 0) return found;
      throw new PlainError([`There is no Service ${name} in any namespace.`, ...access.notices].join('\n'));
    });
  const unnamed = isForAll ? listed.filter((service) => isOfInterest(service, settings.policy)) : anywhere;
  const all = requests.concat(unnamed.map(storedAs));
  return { snapshot, requests: all.filter(({ service }) => matches(selector, service.labels)) };
}

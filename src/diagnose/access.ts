import type { KubernetesObject } from '@kubernetes/client-node';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, ignoring, PlainError } from '../kube/errors.ts';
import type { ConfigSource } from '../kube/kubeconfig.ts';
import { listAll, type Collection, type Listing } from '../kube/list.ts';
import { pathOf, type Resource } from '../kube/paths.ts';
import type { Named } from '../model/names.ts';
import { NAMESPACES } from './resources.ts';

export type Identity = ConfigSource & { as?: string | undefined; asGroups?: readonly string[] };

export const shellWord = (text: string): string =>
  /^[\w@:.,=/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** Reads as much as a person's rights allow, and remembers what they did not. */
export class Access {
  readonly client: KubeClient;
  /** These begin each suggested command, so that a pasted one goes to the cluster that was looked at. */
  readonly kubectl: string;
  readonly nodevip: string;
  readonly helm: string;
  readonly #denied = new Set<string>();
  #refusal: Error | undefined;
  readonly #notices: string[] = [];

  constructor(client: KubeClient, { kubeconfig, context, as, asGroups = [] }: Identity) {
    this.client = client;
    const flags = [
      ...Object.entries({ kubeconfig, context, as }),
      ...asGroups.map((group) => ['as-group', group]),
    ];
    const words = (names: Partial<Record<string, string>> = {}): string =>
      flags
        .flatMap(([name = '', value]) => (value ? ` --${names[name] ?? name}=${shellWord(value)}` : []))
        .join('');
    this.kubectl = `kubectl${words()}`;
    this.nodevip = `nodevip${words()}`;
    this.helm = `helm${words({ context: 'kube-context', as: 'kube-as-user', 'as-group': 'kube-as-group' })}`;
  }

  /** What limits the answer. */
  get notices(): string[] {
    const rights = [...this.#denied].sort().join('; ');
    return [
      ...(rights ? [`This is a partial answer. You lack the right to: ${rights}.`] : []),
      ...this.#notices,
    ];
  }

  say(notice: string): void {
    this.#notices.push(notice);
  }

  deny(right: string): void {
    this.#denied.add(right);
  }

  /** For a command that must not act on a part of the facts. */
  requireAll(): void {
    if (this.#refusal) throw this.#refusal;
  }

  /** Undefined without the right, which is worded as in "list nodes". */
  async attempt<T>(right: string, call: Promise<T>): Promise<T | undefined> {
    try {
      return await call;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      this.deny(right);
      this.#refusal ??= error;
      return undefined;
    }
  }

  /** In pages of kubectl's size. */
  list<Raw extends KubernetesObject, Item>(collection: Collection<Raw, Item>): Promise<Listing<Item>> {
    return listAll(this.client, { ...collection, pageSize: 500 });
  }

  /** For what only sharpens an answer: undefined without the right, and with no word of that. */
  async listIfAllowed<Raw extends KubernetesObject, Item>(
    collection: Collection<Raw, Item>,
  ): Promise<Item[] | undefined> {
    const listing = await this.list(collection).catch(ignoring(403));
    return listing && [...listing.items.values()];
  }

  /** A mistyped namespace would otherwise look like a healthy, empty one. */
  async requireNamespace(name: string | undefined): Promise<void> {
    if (!name) return;
    await this.client.get(pathOf(NAMESPACES, { name })).catch((error: unknown) => {
      if (hasStatus(error, 404)) throw new PlainError(`There is no namespace ${name}.`);
      if (!hasStatus(error, 403)) throw error;
    });
  }

  /** Null if there is no such object, and undefined without the right. */
  get<T>(resource: Resource, named: Named): Promise<T | null | undefined> {
    const found = this.client.get<T>(pathOf(resource, named)).catch(ignoring(404));
    return this.attempt(
      `get ${resource.plural}${named.namespace ? ` in ${named.namespace}` : ''}`,
      found.then((object) => object ?? null),
    );
  }
}

import type { OutgoingHttpHeaders } from 'node:http';
import type { Agent, RequestOptions } from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, printable, quote } from '../model/text.ts';
import { PlainError } from './errors.ts';
import { runPlugin, type ExecCredential } from './exec-plugin.ts';
import { loadTarget, type ConfigSource, type Impersonation, type Target } from './kubeconfig.ts';

export interface Access {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth: string | undefined;
}

/** The library reads files on every call. Tokens are rotated minutes before they expire, so this is often enough. */
const REUSE_MS = 30_000;

function impersonationHeaders(
  entry: Impersonation = {},
  { as, asGroups }: ConfigSource,
): OutgoingHttpHeaders {
  const values = {
    user: as || entry.as,
    uid: entry['as-uid'],
    group: asGroups?.length ? asGroups : entry['as-groups'],
    ...Object.fromEntries(
      Object.entries(entry['as-user-extra'] ?? {}).map(([key, list]) => [
        `extra-${encodeURIComponent(key)}`,
        list,
      ]),
    ),
  };
  const given = Object.entries(values).filter(([, value]) => value?.length);
  if (given.length > 0 && !values.user)
    throw new PlainError(
      'Acting as a group, a UID or with extra fields needs a user too. Give --as, or "as" in the kubeconfig.',
    );
  // Node writes a header's characters as single bytes, and the API server reads UTF-8.
  const asBytes = (text = ''): string => Buffer.from(text).toString('latin1');
  if (given.some(([, value]) => /\p{Cc}/u.test(String(value))))
    throw new PlainError('The user or group to act as has a control character in its name.');
  return Object.fromEntries(given.map(([key, value]) => [`impersonate-${key}`, [value].flat().map(asBytes)]));
}

/** The library sends a token file as it is, white space included, and nothing at all for an empty one. */
function authorizationOf({ headers = {} }: RequestOptions, { config }: Target): string | undefined {
  const [header = ''] = Object.values(headers);
  const token = String(header)
    .replace(/^Bearer/, '')
    .trim();
  const file = (config.getCurrentUser()?.authProvider as { config?: { tokenFile?: string } } | undefined)
    ?.config?.tokenFile;
  if (file && !token) throw new PlainError(`The token file ${quote(file, 200)} is empty.`);
  return token ? `Bearer ${token}` : undefined;
}

/** What it takes to call the API server, over connections that stay open. */
export class Credentials {
  readonly server: string;
  readonly namespace: string;
  /** Its host and port, and so without its password. */
  readonly proxy: string | undefined;
  readonly #source: ConfigSource;
  #target: Target | undefined;
  #fromPlugin: ExecCredential | undefined;
  #access: Promise<Access> | undefined;
  /** Infinite while it is being loaded, so that a plugin never prompts twice at once. */
  #reuseUntil = 0;
  #pool: { agent: Agent; identity: unknown } | undefined;

  constructor(source: ConfigSource) {
    const { config, context } = (this.#target = loadTarget(source));
    // Pinned, so that a reload does not follow `kubectl config use-context` to another cluster.
    this.#source = { ...source, context };
    this.server = config.getCurrentCluster()?.server ?? '';
    this.proxy = URL.parse(config.getCurrentCluster()?.proxyUrl ?? '')?.host;
    this.namespace =
      String(config.getContextObject(config.currentContext)?.namespace ?? '').trim() || 'default';
  }

  access(): Promise<Access> {
    if (!this.#access || performance.now() > this.#reuseUntil) {
      this.#reuseUntil = Infinity;
      this.#access = this.#load();
    }
    return this.#access;
  }

  /** After a 401: read everything again. */
  forget(): void {
    if (this.#reuseUntil < Infinity) this.#target = this.#fromPlugin = this.#access = undefined;
  }

  /** Where one connection has gone silent, its idle neighbours have too. */
  dropIdleConnections(): void {
    for (const socket of Object.values(this.#pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  async #load(): Promise<Access> {
    try {
      const target = (this.#target ??= loadTarget(this.#source));
      const headers = impersonationHeaders(target.impersonation, this.#source);
      const options = await this.#authenticate(target);
      const authorization = authorizationOf(options, target);
      if (authorization) headers.authorization = authorization;
      const lifetimeMs = Date.parse(this.#fromPlugin?.expirationTimestamp ?? '') - Date.now();
      this.#reuseUntil = performance.now() + (lifetimeMs < REUSE_MS ? lifetimeMs : REUSE_MS);
      return { agent: this.#agentFor(options), headers, auth: options.auth ?? undefined };
    } catch (error) {
      this.#reuseUntil = 0;
      this.forget();
      if (error instanceof PlainError) throw error;
      throw new PlainError(
        `Cannot load the credentials: ${printable(messageOf(error).trim())}. Check the kubeconfig.`,
      );
    }
  }

  /** As with kubectl, a plugin runs only if there are no other credentials, and again only once its own expire. */
  async #authenticate({ config, plugin }: Target): Promise<RequestOptions> {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    if (!plugin || options.cert || options.auth || Object.keys(options.headers ?? {}).length > 0)
      return options;
    if (!this.#fromPlugin || Date.parse(this.#fromPlugin.expirationTimestamp ?? '') <= Date.now())
      this.#fromPlugin = await runPlugin(plugin, options.ca);
    const { token, clientCertificateData: cert, clientKeyData: key } = this.#fromPlugin;
    const granted = { cert, key, headers: token ? { authorization: `Bearer ${token}` } : {} };
    await config.applyToHTTPSOptions(granted);
    return granted;
  }

  #agentFor({ agent, ca, cert, key }: RequestOptions): Agent {
    const identity = [ca, cert, key];
    if (!this.#pool || !isDeepStrictEqual(identity, this.#pool.identity)) {
      this.dropIdleConnections();
      // The library's agent knows the kubeconfig's proxy, but would shake hands anew for every request.
      // It serves one server and identity. Node would name its pool after the certificates, four times in each call.
      const getName = (): string => this.server;
      this.#pool = { agent: Object.assign(agent as Agent, { keepAlive: true, getName }), identity };
      // It is set to undefined, which would still override that of a request.
      delete this.#pool.agent.options.timeout;
    }
    return this.#pool.agent;
  }
}

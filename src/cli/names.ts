// The arguments of `explain`, in kubectl's forms and in those that reports print.
import { isDnsLabel, isDnsName, namedBy, type Named } from '../model/names.ts';
import { quote } from '../model/text.ts';
import { UsageError } from './settings/setting.ts';

export interface Names {
  services: Named[];
  nodes: string[];
}

const SERVICE = /^(svc|services?)(\/|$)/;
const NODE = /^(no|nodes?)(\/|$)/;

/** `node a b` is `node/a node/b`. */
function withKind(words: readonly string[]): readonly string[] {
  const [first = '', ...rest] = words;
  const isKind = rest.length > 0 && !first.includes('/') && (SERVICE.test(first) || NODE.test(first));
  return isKind ? rest.map((name) => `${first}/${name}`) : words;
}

/** Takes `web`, `shop/web`, `svc/web` and `node/a`, or `svc` or `node` and then names. A word alone is always a name. */
export function parseNames(args: readonly string[], hint = ''): Names {
  const names: Names = { services: [], nodes: [] };
  for (const word of new Set(withKind(args.map((typed) => typed.trim().toLowerCase())))) {
    const isNode = word.includes('/') && NODE.test(word);
    const name = word.includes('/') ? word.replace(isNode ? NODE : SERVICE, '') : word;
    const named = namedBy(name);
    if (isNode && isDnsName(name)) names.nodes.push(name);
    else if (!isNode && isDnsLabel(named.name) && isDnsLabel(named.namespace ?? 'default'))
      names.services.push(named);
    else
      throw new UsageError(
        `${quote(word, 100)} is not the name of a ${isNode ? 'Node' : 'Service'}.${hint && ` ${hint}`}`,
      );
  }
  return names;
}

/** As with kubectl, -n may not contradict the object's own namespace. */
export function namespaceFor(
  { name, namespace }: Partial<Named>,
  given: string | undefined,
  fallback: string,
): string {
  if (namespace && given && namespace !== given)
    throw new UsageError(
      `The Service ${name} is in the namespace ${namespace}, but -n says ${given}. Drop -n.`,
    );
  return namespace || (given ?? fallback);
}

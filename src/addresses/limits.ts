// Tenants write Services, and every replica pays for them. Each limit is far above real use.
import { EXTRA_IPS, NODE_SELECTOR } from '../model/names.ts';
import type { Service } from '../model/service.ts';
import { lookup } from '../model/string-map.ts';
import { splitList } from '../model/text.ts';

export const MAX_EXTRA_IPS = 256;
export const MAX_SELECTOR_TERMS = 64;

/** Names the limit that the Service is past. It costs little, however far past that is. */
export function exceededLimit({ annotations }: Service): string | undefined {
  const extras = lookup(annotations, EXTRA_IPS);
  if (extras && splitList(extras, MAX_EXTRA_IPS + 1).length > MAX_EXTRA_IPS)
    return `${EXTRA_IPS} has more than ${MAX_EXTRA_IPS} addresses`;
  const terms = lookup(annotations, NODE_SELECTOR)
    ?.replaceAll(/\([^()]*\)/g, '')
    .split(',', MAX_SELECTOR_TERMS + 2);
  if (terms && terms.filter((term) => term.trim()).length > MAX_SELECTOR_TERMS)
    return `${NODE_SELECTOR} has more than ${MAX_SELECTOR_TERMS} terms`;
  return undefined;
}

// Users' text on its way into a warning, an Event or a terminal.

/** Escapes control characters, and invisible ones such as those that reverse the direction of text. */
export function printable(text: string): string {
  return text.replaceAll(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16);
    return code.length > 4 ? `\\u{${code}}` : `\\u${code.padStart(4, '0')}`;
  });
}

export function shorten(text: string, limit: number): string {
  // Cutting between the halves of a surrogate pair would leave text that is not valid UTF-8.
  return text.length <= limit ? text : `${text.slice(0, limit - 3).replace(/[\ud800-\udbff]$/, '')}...`;
}

export function quote(text: string, limit = 48): string {
  return `"${shorten(printable(text.slice(0, limit + 1)), limit)}"`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** "1 Node", "2 Nodes". */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** A list that was written for YAML, JSON or `helm --set`, and arrived as text. */
const unwrapped = (text: string): string =>
  ['[]', '{}'].includes(`${text.at(0)}${text.at(-1)}`) ? text.slice(1, -1) : text;

/**
 * The items of a list as people type it: apart by commas, semicolons or any white space, and perhaps in brackets and
 * quotes. Nothing past the first `limit` items is read.
 */
export function splitList(text: string, limit = Infinity): string[] {
  const items: string[] = [];
  if (text === '') return items;
  for (const [typed] of unwrapped(text.trim()).matchAll(/[^\s,;]+/g)) {
    if (items.length >= limit) break;
    items.push(typed.replace(/^(["'])(.+)\1$/, '$2'));
  }
  return items;
}

/** The same for URLs, which may hold a semicolon. One separates only where `start`, or nothing, follows it. */
export function splitUrls(text: string, start: RegExp): string[] {
  const inner = new RegExp(`;(?![\\s,;"'\\]}]|$|${start.source})`, 'gi');
  // A private-use character stands in for those that stay.
  return splitList(text.replaceAll(inner, '\ue000')).map((item) => item.replaceAll('\ue000', ';'));
}

/** As many items as fit, and at least one, as kubectl does it: "a,b + 3 more...". */
export function fitList(items: readonly string[], room: number): string {
  if (items.length === 0) return '<none>';
  const spell = (shown: number): string =>
    items.slice(0, shown).join(',') + (shown < items.length ? ` + ${items.length - shown} more` : '');
  let shown = Math.min(items.length, Math.max(room, 1));
  while (shown > 1 && spell(shown).length > room) shown--;
  return spell(shown);
}

/** For a list of addresses within a message. */
export const LIST_ROOM = 60;

/** Such as "lacks a, and has b too". */
export function difference(actual: readonly string[], expected: readonly string[]): string {
  const without = (items: readonly string[], others: Set<string>): string[] =>
    items.filter((item) => !others.has(item));
  const [missing, extra] = [without(expected, new Set(actual)), without(actual, new Set(expected))];
  const parts = [
    ...(missing.length > 0 ? [`lacks ${fitList(missing, LIST_ROOM)}`] : []),
    ...(extra.length > 0 ? [`should not have ${fitList(extra, LIST_ROOM).slice(0, 2 * LIST_ROOM)}`] : []),
  ];
  return parts.join(' and ') || 'is not a clean list';
}

// Every list that people type, in the forms that they type it.
import t from 'tap';
import { COMMANDS } from '../../src/cli/commands/index.ts';
import { annotated, create } from '../support/decisions.js';

const [A, B, V6] = ['203.0.113.1', '203.0.113.2', '2001:db8::1'];
const formsOf = (a, b) => [
  `${a}; ${b}`,
  `${a};${b};`,
  `\ufeff${a} ,\r\n\t${b}\n`,
  `[${a}, ${b}]`,
  `{${a},${b}}`,
  JSON.stringify([a, b]),
  `'${a}' '${b}'`,
];
const DUAL = { spec: { ipFamilies: ['IPv4', 'IPv6'], ipFamilyPolicy: 'RequireDualStack' } };

t.test('addresses in annotations', async (t) => {
  for (const text of [...formsOf(B, V6), `${B}/32, ${V6}/128`]) {
    const manual = create({ a: { manual: text } }, DUAL);
    t.strictSame([manual.value, manual.reasons], [`${B},${V6}`, []], text);
    const extra = create(
      { a: { external: [A] } },
      { ...DUAL, ...annotated({ 'nodevip.io/extra-ips': text }) },
    );
    t.strictSame([extra.value, extra.reasons], [`${A},${B},${V6}`, []], text);
  }
});

t.test('a range is no address, and the message names where it was typed', async (t) => {
  for (const range of [`${B}/24`, `${V6}/32`]) {
    const { value, messages } = create({ a: { manual: `${A}; ${range}` } });
    t.equal(value, A);
    t.match(messages[0], new RegExp(`${range}.*Node a.*nodevip.io/external-ips`));
  }
});

t.test('the limit counts items, whatever is between them', async (t) => {
  const extras = Array.from({ length: 257 }, (_, index) => `198.51.${index >> 8}.${index & 255}`);
  const { reasons } = create(
    { a: { external: [A] } },
    annotated({ 'nodevip.io/extra-ips': extras.join(';') }),
  );
  t.strictSame(reasons, ['OverLimit']);
});

const kindOf = async (command, key) => (await COMMANDS[command].load()).command.settings[key].kind;

t.test('settings', async (t) => {
  const lists = [
    ['serve', 'denyCidrs', '10.0.0.0/8', 'fd00::/8'],
    ['serve', 'watchNamespaces', 'shop', 'blog'],
    ['direct', 'reservedPorts', '22', '8472/udp'],
    ['agent', 'vipSubnet', '24', '64'],
  ];
  for (const [command, key, a, b] of lists) {
    const { parse } = await kindOf(command, key);
    t.equal(parse(`${a},${b}`).length, 2);
    for (const text of formsOf(a, b)) t.strictSame(parse(text), parse(`${a},${b}`), `${key} ${text}`);
  }
});

t.test('a semicolon separates sources, unless it is part of a URL', async (t) => {
  const { parse } = await kindOf('agent', 'discover');
  const names = (text) => parse(text).map(({ name }) => name);
  for (const [a, b] of [
    ['https://a/ip', 'HTTPS://b/ip'],
    ['interface', 'stun:[2001:db8::1]'],
  ]) {
    t.equal(names(`${a},${b}`).length, 2);
    for (const text of formsOf(a, b)) t.strictSame(names(text), names(`${a},${b}`), text);
  }
  t.equal(names('https://a/ip;format=text').length, 1);
});

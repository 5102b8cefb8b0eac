import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { issueCa, issueServing, lifetimeOf } from '../../kube-vip/webhook/certs/issue.ts';
import { readPairFiles } from '../../kube-vip/webhook/certs/mounted.ts';
import type { Pair } from '../../kube-vip/webhook/certs/pair.ts';
import { CA_DAYS, SERVING_DAYS } from '../../kube-vip/webhook/certs/rotation.ts';
import { messageOf, printable } from '../../model/text.ts';
import { PlainError } from '../../kube/errors.ts';
import type { Command } from '../command.ts';
import * as kinds from '../settings/kinds.ts';
import { readSettings, type Table } from '../settings/setting.ts';
import { INSTALL } from '../settings/tables.ts';

const SETTINGS = {
  outDir: {
    kind: kinds.text('folder'),
    default: 'nodevip-certs',
    help: 'Where to write ca.crt, ca.key, tls.crt and tls.key',
  },
  hosts: { kind: kinds.hosts, help: "DNS names and IPs to issue for, beside that of the install's Service" },
  days: {
    kind: kinds.integer('number', 1, CA_DAYS),
    default: String(SERVING_DAYS),
    help: 'How long the serving certificate lasts',
  },
  ...INSTALL,
} satisfies Table;

async function save(folder: string, prefix: string, pair: Pair): Promise<Pair> {
  const keyFile = join(folder, `${prefix}.key`);
  try {
    await mkdir(folder, { recursive: true });
    // The mode applies only to a new file.
    await rm(keyFile, { force: true });
    await writeFile(keyFile, pair.key, { mode: 0o600 });
    await writeFile(join(folder, `${prefix}.crt`), pair.cert);
    return pair;
  } catch (error) {
    throw new PlainError(
      printable(`Cannot write the files: ${messageOf(error)}. Choose another folder with --out-dir.`),
    );
  }
}

/** Never replaces a CA, even a broken one: the cluster may trust it. */
async function readCa(folder: string): Promise<Pair | undefined> {
  const files = [join(folder, 'ca.crt'), join(folder, 'ca.key')] as const;
  if (!files.some(existsSync)) return undefined;
  const ca = await readPairFiles(...files);
  if (ca.x509.ca && ca.x509.publicKey.asymmetricKeyType === 'rsa') return ca;
  throw new PlainError(printable(`${files[0]} is not an RSA CA. Choose another folder with --out-dir.`));
}

export const command: Command = {
  description:
    'Writes a CA and a serving pair, for people who manage the certificates themselves. A CA that is already in the folder is kept, so running it again renews the pair without a change of trust. It needs no cluster.',
  settings: SETTINGS,
  examples: [
    ['For the default install', 'nodevip certs --out-dir nodevip-certs'],
    ['For a webhook that is reached by URL', 'nodevip certs --hosts 192.0.2.10,laptop.example.com'],
  ],
  async run(sources) {
    const { outDir, hosts, days, name, systemNamespace } = readSettings(SETTINGS, sources);
    const names = [...new Set([`${name}.${systemNamespace}.svc`, ...hosts])];
    const existing = await readCa(outDir);
    const ca = existing ?? (await save(outDir, 'ca', await issueCa(lifetimeOf(CA_DAYS, Date.now()))));
    const serving = await save(outDir, 'tls', await issueServing(ca, names, lifetimeOf(days, Date.now())));
    const lines = [
      `${existing ? 'Kept' : 'Wrote'} ${join(outDir, 'ca.crt')} and ca.key, valid until ${ca.x509.validTo}`,
      `Wrote ${join(outDir, 'tls.crt')} and tls.key for ${names.join(', ')}, valid until ${serving.x509.validTo}`,
    ];
    process.stdout.write(`${lines.map(printable).join('\n')}\n`);
    return 0;
  },
};

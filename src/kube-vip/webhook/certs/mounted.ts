import { readFile } from 'node:fs/promises';
import { messageOf, printable } from '../../../model/text.ts';
import { PlainError } from '../../../kube/errors.ts';
import { FailureLog, repeat } from '../../../kube/retry.ts';
import type { Runtime } from '../../../runtime/runtime.ts';
import { isValidAt, readBundle, readPair, type Pair } from './pair.ts';
import { CHECK_EVERY_MS, type CertificateSupply } from './supply.ts';

async function reading<T>(files: string, remedy: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw new PlainError(printable(`Cannot use ${files}: ${messageOf(error)}. ${remedy}`));
  }
}

export function readPairFiles(certFile: string, keyFile: string): Promise<Pair> {
  return reading(
    `${certFile} and ${keyFile}`,
    'They must be a valid certificate and its key, in PEM.',
    async () => {
      const pair = readPair(await readFile(certFile, 'utf8'), await readFile(keyFile, 'utf8'));
      const { validFrom, validTo } = pair.x509;
      if (!isValidAt(pair.x509, Date.now()))
        throw new Error(`the certificate is valid only from ${validFrom} to ${validTo}`);
      return pair;
    },
  );
}

function readClientCa(file: string): Promise<string> {
  return reading(file, 'It must hold the CA of the client certificates, in PEM.', async () => {
    const bundle = readBundle(await readFile(file, 'utf8'));
    if (bundle.length === 0) throw new Error('it holds no certificate');
    return bundle.join('');
  });
}

/**
 * Takes the files now, and throws if they are unusable. From then on a broken set is reported and passed over. It polls,
 * because the kubelet swaps a link above the files, which a watch on them would miss.
 */
async function follow(runtime: Runtime, what: string, take: () => Promise<void>): Promise<void> {
  await take();
  const failures = new FailureLog(runtime.log, `reload ${what}`);
  void repeat(failures, runtime.stopped, () => take().then(() => CHECK_EVERY_MS));
}

export function followPair(
  runtime: Runtime,
  certFile: string,
  keyFile: string,
  supply: CertificateSupply,
): Promise<void> {
  return follow(runtime, 'the certificate', async () =>
    supply.offer({ serving: await readPairFiles(certFile, keyFile) }),
  );
}

export function followClientCa(runtime: Runtime, file: string, supply: CertificateSupply): Promise<void> {
  return follow(runtime, 'the client CA', async () => supply.trustClients(await readClientCa(file)));
}

// A registry on loopback. Its address and content last from one sandbox to the next.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, start, until } from '../../dev/processes.js';

const CONFIG = join(tmpdir(), 'registry.json');

/** Gives the daemon, with its `host`. */
export async function startRegistry() {
  if (!existsSync(CONFIG)) {
    const config = {
      version: '0.1',
      storage: { filesystem: { rootdirectory: join(tmpdir(), 'registry') } },
      http: { addr: `127.0.0.1:${await freePort()}` },
    };
    writeFileSync(CONFIG, JSON.stringify(config));
  }
  const host = JSON.parse(readFileSync(CONFIG, 'utf8')).http.addr;
  const registry = start('docker-registry', ['serve', CONFIG]);
  await until('the registry', async () => (await fetch(`http://${host}/v2/`)).ok);
  return Object.assign(registry, { host });
}

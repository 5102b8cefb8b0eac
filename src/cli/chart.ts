import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Helm does not record where a release's chart came from, so we name the one in our own package, beside dist/. */
export function chartPath(): string {
  const path = fileURLToPath(new URL('../manifests/chart', import.meta.url));
  const fromHere = relative(process.cwd(), path);
  // The image has no chart.
  return fromHere === 'manifests/chart' || !existsSync(path) ? 'manifests/chart' : path;
}

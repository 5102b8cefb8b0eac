// The spelling rules of the source, for the chart's admission policy. Run as a program, it writes them there.
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { CLASSES, GENERATED, LOOKS_OURS, SERVICE_KEYS } from '../src/model/spelling.ts';

const forCel = ({ source, ignoreCase }) => (ignoreCase ? '(?i)' : '') + source.replaceAll('\\/', '/');

export const SPELLING_FILE = fileURLToPath(new URL('../manifests/chart/spelling.json', import.meta.url));
export const SPELLING = {
  classes: CLASSES,
  annotations: SERVICE_KEYS.annotations,
  looksOurs: forCel(LOOKS_OURS),
  generated: forCel(GENERATED),
};

if (process.argv[1] === fileURLToPath(import.meta.url))
  writeFileSync(SPELLING_FILE, `${JSON.stringify(SPELLING, null, 2)}\n`);

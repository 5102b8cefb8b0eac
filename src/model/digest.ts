import { createHash } from 'node:crypto';

/** The first hexadecimal digits of the text's SHA-256. Stored on Services, so it must never change. */
export function digest(text: string, digits = 16): string {
  return createHash('sha256').update(text).digest('hex').slice(0, digits);
}

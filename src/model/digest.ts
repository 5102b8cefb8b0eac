import { hash } from 'node:crypto';

/** The first hexadecimal digits of the text's SHA-256. Stored on Services, so it must never change. */
export function digest(text: string, digits = 16): string {
  return hash('sha256', text).slice(0, digits);
}

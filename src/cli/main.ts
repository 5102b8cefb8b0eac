#!/usr/bin/env node
import { PlainError } from '../kube/errors.ts';
import { runProgram } from './program.ts';
import { UsageError } from './settings/setting.ts';
import { tuneV8 } from './v8-flags.ts';

tuneV8(process.argv[2] ?? '');

// A reader such as `head` may stop early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  process.exitCode = await runProgram(process.argv.slice(2));
} catch (error) {
  // Anything else is a fault of ours, and gets its stack trace.
  if (!(error instanceof PlainError)) throw error;
  process.stderr.write(`${error.message.replaceAll(/^/gm, 'nodevip: ')}\n`);
  process.exitCode = error instanceof UsageError ? 2 : 1;
}

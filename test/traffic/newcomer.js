// A person with the README, a shell and a laptop out on the internet.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { EXECUTABLE } from '../../dev/install.js';
import { mustRun } from '../../dev/processes.js';
import { tool } from '../../dev/tools.js';
import { ip } from '../cluster/sandbox.js';
import { createMachine } from '../support/netns.js';
import { GATEWAY } from './network.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const LAPTOP = '198.51.100.9';

/** The README's one install command. */
export function installCommand() {
  const commands = readFileSync(`${ROOT}README.md`, 'utf8').match(/^helm install(.*\\\n)*.*/gm);
  if (commands.length !== 1) throw new Error(`The README has ${commands.length} install commands`);
  return commands[0];
}

/** The commands that a report prints in the block under this heading. */
export function commandsUnder(heading, text) {
  const block = text.split('\n\n').find((lines) => lines.startsWith(heading)) ?? '';
  return block.match(/(?<=^ {4})(helm|kubectl|nodevip) .*/gm) ?? [];
}

export async function newcomerOn(rig) {
  const env = { KUBECONFIG: rig.kubeconfig };
  const programs = { helm: await tool('helm'), kubectl: rig.kubectlPath, nodevip: EXECUTABLE };
  const functions = Object.entries(programs).map(([name, path]) => `${name}() { '${path}' "$@"; }`);
  const type = async (command) =>
    (await mustRun('sh', ['-ec', [...functions, command].join('\n')], { env, cwd: ROOT })).stdout;

  const laptop = await createMachine('laptop');
  await laptop.plugInto('lan');
  await laptop.configure(`address add ${LAPTOP}/32 dev eth0`);
  await laptop.configure(`route add default via ${GATEWAY} dev eth0 onlink`);
  // No stranger gets to the home network.
  await laptop.configure('route add 192.168.0.0/16 via 10.0.0.250 dev eth0 onlink');
  await ip(`route add ${LAPTOP} dev lan`);

  /** Runs `probe` on a machine, and gives its exit code and output. */
  async function probeText(args, machine = laptop) {
    const run = machine.startInside(
      process.execPath,
      [EXECUTABLE, 'probe', '--connect-timeout=1s', ...args],
      { env },
    );
    return { code: await run.exited, stdout: run.stdout, stderr: run.stderr };
  }

  return {
    type,
    laptop,
    probeText,
    status: (flags = '') => type(`nodevip status ${flags} || test $? = 1`),
    /** The exit code, and a line such as "web 203.0.113.1:80 silent miss FirewallBlocks" for each result. */
    async probe(args = [], machine = laptop) {
      const { code, stdout, stderr } = await probeText([...args, '-o', 'json'], machine);
      if (stderr) throw new Error(stderr);
      const lines = JSON.parse(stdout).results.map(({ name, address, port, reply, verdict, reasons }) =>
        [name, address && `${address}:${port}`, reply, verdict, reasons[0]].filter(Boolean).join(' '),
      );
      // Whether a missing host is reported within the timeout depends on when ARP last gave up on it.
      return [code, ...lines.map((line) => line.replace(' unreachable ', ' silent '))];
    },
  };
}

// What Helm does with the chart on a real API server, with no nodevip running.
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { startControlPlane } from '../../dev/control-plane.js';
import { loadBalancer, servicePath, setNode } from '../../dev/objects.js';
import { mustRun } from '../../dev/processes.js';
import { CHART } from '../../dev/render-manifests.js';
import { tool } from '../../dev/tools.js';

const chartOf = (release) => fileURLToPath(new URL(`../fixtures/${release}/chart.tar.gz`, import.meta.url));

const plane = await startControlPlane();
t.teardown(() => plane.stop());
const env = { KUBECONFIG: plane.kubeconfig, HOME: plane.folder };
const helm = async (...args) => (await mustRun(await tool('helm'), args, { env })).stdout;
const getAll = async (...args) =>
  JSON.parse((await plane.kubectl(['get', ...args, '--output=json'])).stdout).items;

// Each with the instance label that it gives a Deployment.
const RELEASES = [
  ['release-1', 'nodevip', true],
  ['release-1', 'nodevip', false],
  ['release-2', 'edge', true],
];

for (const [release, label, isServerSide] of RELEASES) {
  await t.test(
    `the chart of ${release} upgrades and rolls back, --server-side=${isServerSide}`,
    async (t) => {
      const flags = ['--namespace=lb', `--server-side=${isServerSide}`];
      const controllers =
        '--set=ciliumEgress.enabled=true,allocator.enabled=true,allocator.apiUrl=https://ipam.test';
      const deployments = async (instance) =>
        (
          await getAll('deployments', '--namespace=lb', `--selector=app.kubernetes.io/instance=${instance}`)
        ).map(({ metadata, spec }) => [metadata.name, metadata.uid, spec.selector]);
      await helm('install', 'edge', chartOf(release), '--create-namespace', controllers, ...flags);
      const before = await deployments(label);
      t.equal(before.length, 3);

      // This keeps the old chart's defaults, which lack every value that came later.
      await helm('upgrade', 'edge', CHART, '--reuse-values', ...flags);
      t.strictSame(await deployments('edge'), before, "the same Deployments, under the release's name");

      await helm('rollback', 'edge', '1', ...flags);
      t.strictSame(await deployments(label), before);
      await helm('uninstall', 'edge', '--namespace=lb');
    },
  );
}

await t.test("the notes' commands work as printed", async (t) => {
  await setNode(plane.api, 'web', { external: ['203.0.113.1'] });
  await plane.api.post(servicePath(), loadBalancer('web'));
  const settings = {
    nodeSelector: 'edge=yes,zone=a',
    serviceSelector: { matchLabels: { expose: 'public' } },
  };
  async function followNotes(values) {
    const notes = await helm('upgrade', '--install', 'edge', CHART, '--namespace=lb', `--set-json=${values}`);
    const script = notes
      .match(/^ {2}kubectl .*/gm)
      .join('\n')
      .replaceAll('NAME', 'web');
    const kubectl = `kubectl() { ${plane.kubectlPath} "$@"; }`;
    return { notes, ...(await mustRun('sh', ['-ec', `${kubectl}\n${script}`], { env })) };
  }

  await followNotes(`settings=${JSON.stringify(settings)}`);
  t.equal((await getAll('nodes', '--selector=edge=yes,zone=a')).length, 1);
  t.equal((await getAll('services', '--selector=expose=public')).length, 1);

  const { notes, stdout } = await followNotes(
    'settings.nodeSelector="zone in (a,b)",webhook.enabled=false,direct.enabled=true',
  );
  t.match(stdout, /^web .* 203\.0\.113\.1/m, 'a selector that is no label is listed');
  t.match(notes, 'loadBalancerClass: nodevip.io/direct');
  t.notMatch(notes, 'kube-vip');
});

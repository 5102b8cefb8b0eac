// What the executable refuses before it looks for a cluster.
import t from 'tap';
import { nodevip } from '../../dev/install.js';
import { MAX_FILE_MIB } from '../../src/diagnose/manifest/file.ts';

t.test('invalid settings exit 2, all named at once with their values', async (t) => {
  const env = { ZERO_GATEWAY_IP: '172.28.10', SERVICE_LABEL: 'a>1', NODE_REQUEST_TIMEOUT: '0' };
  const args = [
    'serve',
    '--settle=soon',
    '--deny-cidrs',
    '10.0.0.0/33',
    '--no-sweep=maybe',
    '--listen=\u001b[2J',
    '--tls-key-file=k',
  ];
  const { code, stdout, stderr } = await nodevip(args, { env });
  t.strictSame([code, stdout], [2, '']);
  t.strictSame(stderr.match(/(?<=^nodevip: ).*?(?=: |$)/gm), [
    'Invalid SERVICE_LABEL "a>1"',
    'Invalid ZERO_GATEWAY_IP "172.28.10"',
    'Invalid --deny-cidrs "10.0.0.0/33"',
    'Invalid --listen "\\u001b[2J"',
    'Invalid NODE_REQUEST_TIMEOUT "0"',
    'Invalid --no-sweep "maybe"',
    'Invalid --settle "soon"',
    'Give both --tls-cert-file and --tls-key-file, or neither',
  ]);
});

t.test('a repeated list flag adds to the list, and flags may come first', async (t) => {
  const { stderr } = await nodevip([
    '--dry-run',
    'sweep',
    '--deny-cidrs',
    'first',
    '--deny-cidrs=10.0.0.0/8',
    '--not-ready-grace=Off',
  ]);
  t.match(stderr, /^nodevip: Invalid --deny-cidrs "first,10.0.0.0\/8": [^\n]*\n$/);
});

t.test('usage', async (t) => {
  t.match(await nodevip(['--version']), { code: 0, stdout: /^\d+\.\d+\.\d+\n$/ });
  t.match(await nodevip(['help', 'sweep']), { code: 0, stdout: /--dry-run[^]*NODEVIP_DRY_RUN[^]*Examples:/ });
  for (const args of [
    [],
    ['swep'],
    ['sweep', '--dryrun'],
    ['sweep', '--dry-run', 'false'],
    ['sweep', '-o', 'xml'],
  ]) {
    t.equal((await nodevip(args)).code, 2, args.join(' '));
  }
  t.match(await nodevip(['--context', 'serve', 'sweep']), {
    code: 1,
    stderr: /^nodevip: There is no kubeconfig at [^\n]*--kubeconfig[^\n]*\n$/,
  });
});

t.test('invalid settings of tailscale are all named at once', async (t) => {
  const { code, stderr } = await nodevip([
    'tailscale',
    '--login-server=https://example.com --ssh',
    '--proxy-image=two words',
    '--proxy-namespace=nodevip-system',
  ]);
  t.equal(code, 2);
  t.match(
    stderr,
    /Invalid --proxy-image.*\n.*Invalid --login-server.*\n.*must differ from --system-namespace/,
  );
});

t.test('the executable refuses a bad file before it looks for a cluster', async (t) => {
  const explain = (file, input) => nodevip(['explain', '-f', file], { input });
  const tooLarge = await explain('-', '#'.repeat(MAX_FILE_MIB * 2 ** 20 + 1));
  t.match(tooLarge, { code: 1, stderr: /^nodevip: Cannot read stdin: it is larger than the limit of 8 MiB/ });
  t.match(
    await explain(
      '-',
      'apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  labels:\n    enablezlan: true\n',
    ),
    { code: 1, stderr: /^nodevip: stdin:6: .* boolean true/ },
  );
  t.match(await explain('missing.yaml'), { code: 1, stderr: /^nodevip: Cannot read missing.yaml: ENOENT/ });
  t.match(await explain(t.testdir()), { code: 1, stderr: /There is no .yaml, .yml or .json file in/ });
  t.match(await nodevip(['explain', '-f', t.testdir({ 'Chart.yaml': '' })]), {
    code: 1,
    stderr: /is a Helm chart.*helm template/,
  });
});

// The real kubectl and nodevip are given the same files, and must come to be the same user or both refuse.
import { once } from 'node:events';
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import forge from 'node-forge';
import t from 'tap';
import { stringify } from 'yaml';
import { startControlPlane } from '../../dev/control-plane.js';
import { applyManifests, NAMESPACE, nodevip } from '../../dev/install.js';
import { merge } from '../../dev/objects.js';
import { freePort, run, start, until } from '../../dev/processes.js';
import { standIns } from '../../dev/stand-ins.js';
import { startApiProxy } from '../support/api-proxy.js';

const folder = t.testdir();
function write(name, text, mode = 0o600) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  chmodSync(path, mode);
  return path;
}

/** Self-signed, so that it is its own client CA. */
function certificateOf(user) {
  const { publicKey, privateKey } = forge.pki.rsa.generateKeyPair(2048);
  const cert = Object.assign(forge.pki.createCertificate(), { publicKey, serialNumber: '01' });
  cert.validity.notAfter = new Date(Date.now() + 86_400_000);
  cert.setSubject([{ name: 'commonName', value: user }]);
  cert.setIssuer(cert.subject.attributes);
  cert.sign(privateKey, forge.md.sha256.create());
  return { cert: forge.pki.certificateToPem(cert), key: forge.pki.privateKeyToPem(privateKey) };
}

const carol = certificateOf('carol');
write('carol.key', carol.key);
const plane = await startControlPlane({ flags: [`--client-ca-file=${write('carol.crt', carol.cert)}`] });
t.teardown(() => plane.stop());
await applyManifests(plane);
const { token } = JSON.parse(readFileSync(plane.kubeconfig)).users[0].user;
const accountToken = await plane.tokenFor(NAMESPACE, 'nodevip');
const ACCOUNT = `system:serviceaccount:${NAMESPACE}:nodevip`;
write('ca.crt', readFileSync(plane.caFile));

const WHOAMI = join(folder, 'whoami.cjs');
await build({
  entryPoints: [fileURLToPath(new URL('../support/whoami.js', import.meta.url))],
  outfile: WHOAMI,
  bundle: true,
  platform: 'node',
  plugins: [standIns],
});

function configText({ cluster, user = { token }, more = {} } = {}) {
  const entry = merge({ server: plane.server, 'certificate-authority': 'ca.crt' }, cluster ?? {});
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'here',
    contexts: [...(more.contexts ?? []), { name: 'here', context: { cluster: 'local', user: 'me' } }],
    clusters: [...(more.clusters ?? []), { name: 'local', cluster: entry }],
    users: [...(more.users ?? []), { name: 'me', user }],
  });
}

const PROGRAMS = {
  kubectl: [plane.kubectlPath, 'auth', 'whoami', '--output=json'],
  ours: [process.execPath, WHOAMI],
};

async function ask(program, text, { env, flags = [], wrap = (command) => command, input } = {}) {
  const [command, ...args] = wrap([...PROGRAMS[program], ...flags]);
  const result = await run(command, args, { env: { KUBECONFIG: write('config', text), ...env }, input });
  const json = result.stdout.slice(result.stdout.indexOf('{'));
  return { ...result, user: result.code === 0 ? JSON.parse(json).status.userInfo : undefined };
}

/** `expected` is the user that both must become, or a pattern for our message where both must refuse. */
async function agree(t, name, text, expected, options) {
  const [theirs, ours] = [await ask('kubectl', text, options), await ask('ours', text, options)];
  t.strictSame(ours.user, theirs.user, `${name}: as kubectl`, { ours: ours.stderr, theirs: theirs.stderr });
  if (expected instanceof RegExp) t.match([ours.code, ours.stderr], [1, expected], name);
  else t.hasStrict(ours.user, typeof expected === 'string' ? { username: expected } : expected, name);
  return { theirs, ours };
}

await t.test('files as people keep them', async (t) => {
  const plain = configText();
  const more = {
    contexts: [{ name: 'no-cluster', context: { user: 'me' } }, { name: 'empty' }],
    clusters: [{ name: 'no-server', cluster: {} }],
    users: [{ name: 'gone', user: { tokenFile: 'absent', 'token-file': 'absent', 'client-key': 'absent' } }],
  };
  const files = {
    'unused entries that are broken': configText({ more }),
    'a trailing ---': `${plain}---\n`,
    'a second document': `---\n${plain}---\ncurrent-context: other\n`,
    'a BOM and CRLF': `\ufeff${plain.replaceAll('\n', '\r\n')}`,
    'a repeated key': `current-context: other\n${plain}`,
    'a merge key': plain.replace(`token: ${token}`, `<<: {token: ${token}}`),
    'a slash after the server': configText({ cluster: { server: `${plane.server}/` } }),
  };
  for (const [name, text] of Object.entries(files)) await agree(t, name, text, 'admin');
  await agree(t, 'the broken context', configText({ more }), /"no-cluster" names no cluster/, {
    flags: ['--context=no-cluster'],
    // Otherwise kubectl would go on to localhost:8080.
    env: { KUBERNETES_MASTER: `http://127.0.0.1:${await freePort()}` },
  });
  await agree(t, 'a map for a list', 'users: {me: {}}', /users is not a list/);

  write('other/token', `${accountToken}\n`);
  const first = write('other/config', 'users: [{name: me, user: {tokenFile: token}}]\nclusters: null');
  const env = { KUBECONFIG: [first, join(folder, 'config')].join(delimiter) };
  await agree(t, "paths start at each entry's own file", plain, ACCOUNT, { env });
});

await t.test('credentials', async (t) => {
  const cases = {
    'a certificate': [{ 'client-certificate': 'carol.crt', 'client-key': 'carol.key' }, 'carol'],
    'a token file beats a token': [{ token, tokenFile: 'other/token' }, ACCOUNT],
    'white space around a token': [{ tokenFile: write('spaced', `\n ${token}\r\n`) }, 'admin'],
    'an empty token file': [{ tokenFile: write('empty', '') }, /token file ".*empty" is empty/],
    'a token beats a plugin': [{ token, exec: plugin('exit 1') }, 'admin'],
  };
  const config = { 'id-token': accountToken, 'client-id': 'x', 'idp-issuer-url': plane.server };
  cases['an OIDC token that is still valid'] = [{ 'auth-provider': { name: 'oidc', config } }, ACCOUNT];
  for (const [name, [user, expected]] of Object.entries(cases))
    await agree(t, name, configText({ user }), expected);
});

await t.test('acting as somebody else', async (t) => {
  const extra = { 'example.com/scopes': ['a', 'b'] };
  const text = configText({
    user: { token, as: 'zoë', 'as-uid': '7', 'as-groups': ['dev', 'a, b'], 'as-user-extra': extra },
  });
  const groups = ['dev', 'a, b', 'system:authenticated'];
  await agree(t, 'from the file', text, { username: 'zoë', uid: '7', groups, extra });
  await agree(t, '--as', text, { username: 'bob', groups }, { flags: ['--as=bob'] });
  await agree(
    t,
    '--as-group',
    text,
    { groups: ['ops', 'system:authenticated'] },
    { flags: ['--as-group=ops'] },
  );
  await agree(t, 'a group alone', configText(), /needs a user too/, { flags: ['--as-group=ops'] });
  await agree(t, 'a line break', configText(), /control character/, { flags: ['--as=a\nb: c'] });
});

function plugin(script, fields) {
  write('bin/login', `#!/bin/sh\n${script}\n`, 0o700);
  const apiVersion = 'client.authentication.k8s.io/v1';
  return { apiVersion, command: './bin/login', interactiveMode: 'IfAvailable', ...fields };
}
const grant = (status) =>
  `cat <<END\n${JSON.stringify({ apiVersion: 'client.authentication.k8s.io/v1', kind: 'ExecCredential', status })}\nEND`;
const withPlugin = (script, fields, cluster) =>
  configText({ user: { exec: plugin(script, fields) }, cluster });

await t.test('exec plugins', async (t) => {
  const fields = {
    args: [token.slice(0, 9)],
    env: [{ name: 'REST', value: token.slice(9) }],
    provideClusterInfo: true,
  };
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } }];
  const telling = withPlugin(`echo "$KUBERNETES_EXEC_INFO" >&2; ${grant({ token: '$1$REST' })}`, fields, {
    extensions,
  });
  const { theirs, ours } = await agree(t, 'a relative command, arguments and variables', telling, 'admin');
  t.strictSame(JSON.parse(ours.stderr), JSON.parse(theirs.stderr), 'it is told the same, and is heard');

  const pair = { clientCertificateData: carol.cert, clientKeyData: carol.key };
  await agree(t, 'a certificate', withPlugin(grant(pair)), 'carol');
  await agree(t, 'a failure', withPlugin('echo Log in first >&2; exit 3'), /Log in first\n.*exit code 3/);
  const garbled = await agree(t, 'no JSON', withPlugin('echo hunter2'), /printed no ExecCredential/);
  t.notMatch(garbled.ours.stderr, /hunter2/);
  const absent = withPlugin('', { command: 'absent-login', installHint: 'Get it\nfrom IT.' });
  await agree(t, 'not installed', absent, /"absent-login" was not found. Get it from IT/);

  const prompting = (mode) =>
    withPlugin(`echo Token: >&2; read typed; ${grant({ token: '${typed:-none}' })}`, {
      interactiveMode: mode,
    });
  const onTerminal = (command) =>
    process.platform === 'darwin'
      ? ['script', '-q', '/dev/null', ...command]
      : ['script', '-qec', command.map((word) => `'${word}'`).join(' '), '/dev/null'];
  const typing = { wrap: onTerminal, input: `${token}\n` };
  const prompted = await agree(t, 'a prompt on a terminal', prompting('Always'), 'admin', typing);
  t.match(prompted.ours.stdout, /Token:/);
  await agree(t, 'a prompt without one', prompting('Always'), /needs a terminal/);
  await agree(t, 'piped input is not for it', prompting('IfAvailable'), /401/, { input: `${token}\n` });
});

await t.test('a plugin runs once, and again when its token has expired or is refused', async (t) => {
  const runs = async (status, code = 0) => {
    const log = write('runs', '');
    const text = withPlugin(`echo >> ${log}; ${grant(status)}`);
    t.equal((await ask('ours', text, { flags: ['--times=3'] })).code, code);
    return readFileSync(log).length;
  };
  t.equal(await runs({ token }), 1);
  t.equal(await runs({ token, expirationTimestamp: '2020-01-01T00:00:00Z' }), 3);
  t.equal(await runs({ token: 'wrong' }, 1), 2);
});

await t.test('kubectl proxy, and no credentials in the clear', async (t) => {
  const port = await freePort();
  const proxy = start(plane.kubectlPath, ['proxy', `--port=${port}`], {
    env: { KUBECONFIG: plane.kubeconfig },
  });
  t.teardown(() => proxy.stop());
  await until('kubectl proxy', () => proxy.stdout.includes('Starting'));
  // The proxy would pass this token on in place of its own.
  const user = { token: accountToken };
  for (const server of [`http://127.0.0.1:${port}`, `127.0.0.1:${port}`])
    await agree(t, server, configText({ cluster: { server, 'certificate-authority': null }, user }), 'admin');
});

await t.test('HTTPS_PROXY', async (t) => {
  let [tunnels, isSilent] = [0, false];
  const proxy = createServer().on('connect', (_, socket) => {
    tunnels++;
    socket.on('error', () => {});
    if (isSilent) return void socket.resume().on('end', () => socket.destroy());
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(plane.port, '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => proxy.close());
  const at = `127.0.0.1:${proxy.address().port}`;
  // It reaches this machine as loopback does, but is not exempt as loopback is.
  const cluster = { server: `https://0.0.0.0:${plane.port}`, 'tls-server-name': 'kubernetes' };
  const cases = [
    [true, { HTTPS_PROXY: `http://${at}` }],
    [true, { https_proxy: at, NO_PROXY: '10.0.0.0/8,0.0.0.0:1' }],
    [false, { HTTPS_PROXY: at, NO_PROXY: 'example.com, 0.0.0.0/8' }],
    [false, { HTTPS_PROXY: at, no_proxy: `0.0.0.0:${plane.port}` }],
    [false, { HTTP_PROXY: at, ALL_PROXY: at }],
    [false, { HTTPS_PROXY: at }, {}],
    [true, { NO_PROXY: '*' }, { 'proxy-url': `http://${at}` }],
  ];
  for (const [isProxied, env, entry = cluster] of cases) {
    for (const program of ['kubectl', 'ours']) {
      tunnels = 0;
      const { user } = await ask(program, configText({ cluster: entry }), { env });
      t.strictSame([user?.username, tunnels > 0], ['admin', isProxied], `${program} ${JSON.stringify(env)}`);
    }
  }

  isSilent = true;
  const env = { HTTPS_PROXY: `http://me:hunter2@${at}` };
  const { code, stderr } = await ask('ours', configText({ cluster }), {
    env,
    flags: ['--request-timeout=300'],
  });
  t.match([code, stderr], [1, `through the proxy ${at}: `], 'a silent one is named, without its password');
});

await t.test('a 5xx is tried again if it says when, and a deadline can be set', async (t) => {
  const wire = await startApiProxy(t, plane);
  const text = readFileSync(wire.kubeconfig);
  const failOnce = (status, headers) => {
    wire.intercept = (_, reply) => {
      wire.intercept = undefined;
      reply.writeHead(status, headers).end('Not now');
      return 'taken';
    };
  };
  for (const [headers, code] of [
    [{ 'retry-after': '1' }, 0],
    [{}, 1],
  ]) {
    for (const program of ['kubectl', 'ours']) {
      failOnce(504, headers);
      t.equal((await ask(program, text)).code, code, `${program} ${JSON.stringify(headers)}`);
    }
  }
  failOnce(503, { 'retry-after': '1' });
  t.equal((await nodevip(['sweep'], { env: { KUBECONFIG: wire.kubeconfig } })).code, 0, 'in a real command');

  t.equal((await ask('ours', text, { flags: ['--request-timeout=0'] })).code, 0, '0 is no deadline');
  wire.intercept = () => 'taken';
  t.match(await ask('ours', text, { flags: ['--request-timeout=200'] }), {
    code: 1,
    stderr: /no answer within 0.2 s/,
  });
});

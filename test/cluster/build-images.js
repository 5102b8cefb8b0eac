// Makes a real release into a registry on loopback, on a base made of this machine's Node, so no image is downloaded.
import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { BASES } from '../../dev/release/image.js';
import { output, ROOT } from '../../dev/release/programs.js';
import { VERSION } from '../../dev/render-manifests.js';
import { IMAGES, RELEASE } from './images.js';
import { startRegistry } from './registry.js';
import { findProgram } from './requirements.js';
import { mountEmpty } from './sandbox.js';

const buildah = (...args) => output('buildah', args);

/** Copies programs, and the libraries that they load, into a new root folder. */
function rootWith(name, programs) {
  const root = join(tmpdir(), name, 'root');
  for (const [target, source] of Object.entries(programs)) {
    cpSync(realpathSync(source), join(root, target));
    for (const library of output('ldd', [source]).match(/\/\S+/g)) {
      // conda-forge's Node finds its libraries by a path from its own folder.
      const place = library.replace(`${dirname(source)}/`, `${dirname(target)}/`);
      cpSync(realpathSync(library), join(root, place));
    }
  }
  return root;
}

function buildFromRoot(root, instruction, ...flags) {
  writeFileSync(join(root, '../Dockerfile'), `FROM scratch\nCOPY root /\n${instruction}\n`);
  buildah('build', '--quiet', ...flags, join(root, '..'));
}

function nodeRoot() {
  const root = rootWith('base', {
    '/usr/local/bin/node': process.execPath,
    '/bin/sh': findProgram('sh'),
    '/usr/bin/ip': findProgram('ip'),
    '/usr/bin/ss': findProgram('ss'),
    '/bin/ln': findProgram('ln'),
    '/usr/bin/env': findProgram('env'),
  });
  const npm = join(realpathSync(findProgram('npm')), '../..');
  cpSync(npm, join(root, 'usr/local/lib/node_modules/npm'), { recursive: true, verbatimSymlinks: true });
  symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm'));
  mkdirSync(join(root, 'tmp'));
  return root;
}

/** Every platform gets this machine's programs, so no emulator is needed. A variable tells the images apart. */
function pushBase(name) {
  const root = nodeRoot();
  for (const platform of Object.keys(BASES)) {
    const instruction = `ENV PATH=/usr/local/bin:/usr/bin:/bin HOME=/root BASE_PLATFORM=${platform}`;
    buildFromRoot(root, instruction, `--platform=${platform}`, '--manifest=base', '--timestamp=0');
  }
  buildah('manifest', 'push', '--quiet', '--all', '--tls-verify=false', 'base', `docker://${name}`);
}

/** Lets the RUN steps reach the same npm registry and cache as this machine does. */
function npmVolumes() {
  const [registry, caFile, cache] = ['registry', 'cafile', 'cache'].map((key) =>
    output('npm', ['config', 'get', key]),
  );
  const hasCa = caFile !== 'null';
  const npmrc = join(tmpdir(), 'npmrc');
  writeFileSync(
    npmrc,
    `registry=${registry}\nfetch-retries=5\nprefer-offline=true\nupdate-notifier=false\n${hasCa ? 'cafile=/root/ca.crt' : ''}\n`,
  );
  return [`${npmrc}:/root/.npmrc:ro`, `${cache}:/root/.npm`, ...(hasCa ? [`${caFile}:/root/ca.crt:ro`] : [])];
}

/** buildah writes a cache and locks into the machine's folders, whatever its --root. */
async function shieldMachine() {
  // systemd keeps the real file under /run.
  const resolvConf = realpathSync('/etc/resolv.conf');
  const resolvers = readFileSync(resolvConf);
  await mountEmpty('/run', '/var/lib');
  if (!existsSync(resolvConf)) {
    mkdirSync(dirname(resolvConf), { recursive: true });
    writeFileSync(resolvConf, resolvers);
  }
  Object.assign(process.env, {
    BUILDAH_ISOLATION: 'chroot',
    STORAGE_DRIVER: 'vfs',
    CONTAINERS_CONF: '/run/containers.conf',
    // The user's own logins and Helm cache stay out of it.
    REGISTRY_AUTH_FILE: '/run/auth.json',
    DOCKER_CONFIG: '/run/docker',
    HELM_CONFIG_HOME: '/run/helm',
    HELM_CACHE_HOME: '/run/helm',
  });
  const config = `
    containers.volumes = ${JSON.stringify(npmVolumes())}
    network.network_config_dir = "/run/networks"`;
  writeFileSync(process.env.CONTAINERS_CONF, config);
  writeFileSync(process.env.REGISTRY_AUTH_FILE, '{}');
}

await shieldMachine();
const registry = await startRegistry();
pushBase(`${registry.host}/node`);
// Not `output`, which blocks: the registry stops once its log fills the pipe that this process reads.
await promisify(execFile)(process.execPath, [
  join(ROOT, 'dev/release/main.js'),
  `--registry=${registry.host}/Owner`,
  `--base-image=${registry.host}/node`,
  `--out=${RELEASE}`,
]);

const released = `${registry.host}/owner/nodevip:${VERSION}`;
buildah('tag', buildah('pull', '--quiet', '--tls-verify=false', released), IMAGES.nodevip.name);
const pause = rootWith('pause', { '/sleep': findProgram('sleep') });
buildFromRoot(pause, 'ENTRYPOINT ["/sleep", "infinity"]', `--tag=${IMAGES.pause.name}`);
for (const { name, archive } of Object.values(IMAGES)) {
  buildah('push', '--quiet', name, `docker-archive:${archive}:${name}`);
}
await registry.stop();

// An esbuild plugin. Our libraries import much that we seldom or never call, and all of it would stay in each pod's memory.
// With these stand-ins `serve` starts in 62 MiB and not 74, and the bundle is 2.2 MiB and not 3.5.

/** A function that runs its module when it is first called, with or without `new`. */
const onDemand = (from, name) =>
  `export function ${name}(...args) {
    const real = require('${from}').${name};
    return new.target ? new real(...args) : real(...args);
  }`;

const absent = (what) =>
  `() => { throw new Error('${what} is left out of the bundle by dev/stand-ins.js.'); }`;

/** For each importing package, the code that it gets in place of an import. */
const STAND_INS = {
  '@kubernetes/client-node': {
    // We use only its kubeconfig handling. These two serve its own transport, and it gets no YAML from us.
    './gen/index.js': 'export let createConfiguration, ServerConfiguration',
    'node-fetch': 'export let Headers',
    'js-yaml': 'export default { load: JSON.parse }',
    'socks-proxy-agent': onDemand('socks-proxy-agent', 'SocksProxyAgent'),
    'jsonpath-plus': onDemand('jsonpath-plus', 'JSONPath'),
    'openid-client': ['discovery', 'refreshTokenGrant']
      .map((name) => onDemand('openid-client', name))
      .join(''),
  },
  // Our route has no schema, and we register no plugin.
  fastify: {
    '@fastify/ajv-compiler': `module.exports = () => ${absent('Validation')}`,
    '@fastify/fast-json-stringify-compiler': `module.exports = () => ${absent('Serialization')}`,
    'light-my-request': `module.exports = ${absent('inject')}`,
    semver: `exports.satisfies = ${absent('semver')}`,
  },
  // We serve counters, gauges and histograms of our own, from one process.
  'prom-client': {
    './lib/cluster': '',
    './lib/defaultMetrics': '',
    './lib/pushgateway': '',
    './lib/summary': '',
  },
};

export const standIns = {
  name: 'stand-ins',
  setup({ onResolve, onLoad }) {
    for (const [owner, imports] of Object.entries(STAND_INS)) {
      const filter = new RegExp(`^(${Object.keys(imports).join('|')})$`);
      onResolve({ filter }, ({ path, importer, resolveDir }) =>
        importer.replaceAll('\\', '/').includes(`/node_modules/${owner}/`)
          ? { path, namespace: 'stand-in', pluginData: { contents: imports[path], resolveDir } }
          : undefined,
      );
    }
    // An import reads every lazy export of a module. Those of node:http load Node's own undici, which takes 6 MiB.
    onResolve({ filter: /^(node:)?http$/ }, ({ path, kind }) =>
      kind === 'import-statement'
        ? { path, namespace: 'stand-in', pluginData: { contents: `module.exports = require('${path}')` } }
        : undefined,
    );
    onLoad({ filter: /./, namespace: 'stand-in' }, ({ pluginData }) => pluginData);
  },
};

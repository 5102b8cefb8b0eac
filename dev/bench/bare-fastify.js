// The least that any webhook on Fastify does: it parses the review, and answers with a fixed patch.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Fastify from 'fastify';

const [folder, port, key, value] = process.argv.slice(2);
const patch = btoa(JSON.stringify([{ op: 'add', path: '/metadata/annotations', value: { [key]: value } }]));
const read = (name) => readFileSync(join(folder, name));

const app = Fastify({ https: { cert: read('tls.crt'), key: read('tls.key') } });
app.post('/mutate', ({ body: { apiVersion, kind, request } }, reply) => {
  const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch };
  reply.send({ apiVersion, kind, response });
});
await app.listen({ host: '127.0.0.1', port: Number(port) });

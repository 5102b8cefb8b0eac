// The chart's objects for given values.
import { parseAllDocuments } from 'yaml';
import { renderChart } from '../../dev/render-manifests.js';

export const PEM = '-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n';
export const MONITORING = { serviceMonitor: { enabled: true }, prometheusRule: { enabled: true } };

const isAgents = ({ metadata }) => metadata.name.endsWith('-agent');
const rightsOf = (roles) =>
  roles
    .flatMap((role) => role.rules)
    .map(({ resources, resourceNames = ['*'], verbs }) => [resources, resourceNames, verbs].join(' '));

export async function render(values, options) {
  const objects = parseAllDocuments(await renderChart(values, options)).map((document) => document.toJS());
  const all = (kind) => objects.filter((object) => object.kind === kind);
  const [deployment, cronJob] = [all('Deployment')[0], all('CronJob')[0]];
  const roles = [...all('ClusterRole'), ...all('Role')];
  return {
    objects,
    all,
    settings: all('ConfigMap')[0].data,
    webhook: all('MutatingWebhookConfiguration')[0]?.webhooks[0],
    servePod: deployment?.spec.template,
    sweepPod: cronJob?.spec.jobTemplate.spec.template,
    rights: rightsOf(roles.filter((role) => !isAgents(role))),
    agentRights: rightsOf(roles.filter(isAgents)),
  };
}

export const selects = (labels, pod) =>
  Object.entries(labels).every(([key, value]) => pod.metadata.labels[key] === value);

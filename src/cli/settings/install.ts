import type { V1ConfigMap } from '@kubernetes/client-node';
import type { Access } from '../../diagnose/access.ts';
import { installsAtWork, listInstalls, readDirectVariables, type Install } from '../../diagnose/installs.ts';
import type { Reading, Settings } from '../../diagnose/snapshot.ts';
import { CONFIG_MAPS } from '../../kube/paths.ts';
import { keyOf } from '../../model/names.ts';
import { DIRECT, DIRECT_TRIAL } from './direct.ts';
import * as kinds from './kinds.ts';
import { flagOf, isGiven, readSettings, UsageError, type Sources, type Table } from './setting.ts';
import { INSTALL, RULES } from './tables.ts';

const MODE = {
  noSweep: { kind: kinds.toggle, help: '' },
  noWebhook: DIRECT.noWebhook,
  tlsCertFile: { kind: kinds.optional(kinds.file), help: '' },
} satisfies Table;

/** What the flags leave open of the install's name and namespace is looked up. `lastResort` is for those without the right. */
async function locate(
  access: Access,
  sources: Sources,
  lastResort?: () => Promise<Install[]>,
): Promise<Install> {
  const { name, systemNamespace: namespace } = readSettings(INSTALL, sources);
  const hasName = isGiven('name', INSTALL.name, sources);
  const hasNamespace = isGiven('systemNamespace', INSTALL.systemNamespace, sources);
  if (hasName && hasNamespace) return { namespace, name };
  const found = ((await listInstalls(access)) ?? (await lastResort?.()) ?? []).filter(
    (install) => (!hasName || install.name === name) && (!hasNamespace || install.namespace === namespace),
  );
  if (found.length <= 1) return found[0] ?? { namespace, name };
  const choices = found.map((install) => `--name ${install.name} --system-namespace ${install.namespace}`);
  const usual = found.findIndex((install) => keyOf(install) === keyOf({ namespace, name }));
  if (usual < 0)
    throw new UsageError(['There are several installs. Choose one with:', ...choices].join('\n  '));
  access.say(
    `This is about the install ${namespace}/${name}. For another, add ${choices.toSpliced(usual, 1).join(' or ')}.`,
  );
  return { namespace, name };
}

const outcomeOf = (found: object | null | undefined): Reading =>
  found ? 'read' : found === null ? 'absent' : 'forbidden';

/** The install's own settings below the flags and variables, so that a laptop agrees with the pods. */
export async function readInstallSettings(
  access: Access,
  sources: Sources,
  lastResort?: () => Promise<Install[]>,
): Promise<Omit<Settings, 'direct'>> {
  const install = await locate(access, sources, lastResort);
  const found = await access.get<V1ConfigMap>(CONFIG_MAPS, install);
  const lack =
    found === null ? `There is no ConfigMap ${keyOf(install)}` : "The install's settings are unknown";
  if (!found) access.say(`${lack}, so the defaults apply below flags and variables.`);
  const rules = readSettings(RULES, { ...sources, configMap: found?.data });
  return {
    policy: { ...rules, name: install.name, systemNamespace: install.namespace },
    mode: readSettings(MODE, { flags: {}, env: {}, configMap: found?.data }),
    configMap: outcomeOf(found),
    release: found?.metadata?.labels?.['helm.toolkit.fluxcd.io/name']
      ? undefined
      : found?.metadata?.annotations?.['meta.helm.sh/release-name'],
  };
}

/** With those of `direct`. A person who may not look for the install is pointed to it by the Services of `home`. */
export async function readReportSettings(access: Access, sources: Sources, home: string): Promise<Settings> {
  const settings = await readInstallSettings(access, sources, () => installsAtWork(access, home));
  const variables = await readDirectVariables(access, settings.policy);
  const own = readSettings(DIRECT_TRIAL, { ...sources, configMap: variables ?? {} });
  const tried = Object.entries(DIRECT_TRIAL).flatMap(([key, setting]) =>
    isGiven(key, setting, sources) ? flagOf(key) : [],
  );
  if (tried.length > 0)
    access.say(`With ${tried.join(' and ')}, this is what direct would do. Its pods keep their settings.`);
  const policy = { ...settings.policy, ...own, noWebhook: settings.mode.noWebhook };
  return { ...settings, direct: { policy, deployment: outcomeOf(variables) } };
}

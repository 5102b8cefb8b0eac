import type { Command } from '../command.ts';

/** Each is loaded only when it is named, so that `serve` carries no code of the others. */
export const COMMANDS: Record<string, { summary: string; load: () => Promise<{ command: Command }> }> = {
  serve: { summary: 'Run the webhook and the continuous sweeper', load: () => import('./serve.ts') },
  sweep: { summary: 'Bring every stored Service up to date once', load: () => import('./sweep.ts') },
  status: {
    summary: 'Show the health of the install, the Nodes and the Services',
    load: () => import('./status.ts'),
  },
  explain: {
    summary: 'Show why a Service has its addresses, or none',
    load: () => import('./explain.ts'),
  },
  probe: {
    summary: 'Try whether traffic arrives at the published addresses',
    load: () => import('./probe.ts'),
  },
  certs: {
    summary: 'Write a CA and a serving certificate to files',
    load: () => import('./certs.ts'),
  },
  agent: {
    summary: "Report a node's addresses, and discover its public one",
    load: () => import('./agent.ts'),
  },
  tailscale: {
    summary: 'Give LoadBalancer Services an address on a tailnet',
    load: () => import('./tailscale.ts'),
  },
  direct: {
    summary: "Serve LoadBalancer Services on the Nodes' own addresses, without kube-vip",
    load: () => import('./direct.ts'),
  },
  'cilium-egress': {
    summary: "Keep Cilium's egress gateways on the Nodes that hold their addresses",
    load: () => import('./cilium-egress.ts'),
  },
  allocator: {
    summary: 'Give LoadBalancer Services an address from an HTTP API',
    load: () => import('./allocator.ts'),
  },
  completion: { summary: "Print the script for a shell's completion", load: () => import('./completion.ts') },
  version: { summary: 'Print the version', load: () => import('./version.ts') },
};

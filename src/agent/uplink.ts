import type { DefaultRoute } from './routes.ts';

/** The way to the host's router, in IPv4. */
export interface Uplink {
  gateway: string;
  /** The host's own, where the router's packets arrive. */
  address: string;
}

/** Most VPNs leave the main table's default route alone. NetworkManager's put theirs ahead of it. */
const TUNNEL = /^(tun|tap|wg|tailscale|zt|nordlynx|proton)/;

export function uplinkOf(defaults: readonly DefaultRoute[]): Uplink | undefined {
  const { gateway, source } =
    defaults.find(
      ({ family, table, device }) => family === 'IPv4' && table === 'main' && !TUNNEL.test(device),
    ) ?? {};
  return gateway?.family === 'IPv4' && source ? { gateway: gateway.text, address: source.text } : undefined;
}

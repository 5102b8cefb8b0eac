// UPnP's Internet Gateway Device, versions 1 and 2.
import type { Port } from '../../model/forwards.ts';
import { quote } from '../../model/text.ts';
import type { Uplink } from '../uplink.ts';
import { PortRefused, TAKEN, type Protocol } from './protocol.ts';
import { call, findEndpoints, type Endpoint, type Fields } from './soap.ts';

/** Marks our forwards, in the router's list too. */
const DESCRIPTION = 'nodevip';
const FAULTS = { conflict: '718', onlyPermanent: '725' };
/** To find it out again may open the port for a moment. */
const PERMANENT_MEMORY_MS = 10 * 60_000;

type Action = Parameters<typeof call>[2];

const GET_ADDRESS: Action = ['GetExternalIPAddress', {}];

/** Routers read the arguments in the standard's order. */
const keyOf = ({ number, protocol }: Port): Action[1] => ({
  NewRemoteHost: '',
  NewExternalPort: number,
  NewProtocol: protocol,
});

function addressIn(fields: Fields): string | undefined {
  const text = fields.get('newexternalipaddress');
  return text && text !== '0.0.0.0' ? text : undefined;
}

function faultIn(fields: Fields): string {
  const [code = '', words = ''] = [fields.get('errorcode'), fields.get('errordescription')];
  return code === FAULTS.conflict ? TAKEN : `it answered ${quote(`${code} ${words}`.trim())}`;
}

export class Upnp implements Protocol {
  readonly name = 'UPnP';
  readonly #uplink: Uplink;
  #endpoint: Endpoint | undefined;
  #isPermanentUntil = 0;

  constructor(uplink: Uplink) {
    this.#uplink = uplink;
  }

  async outsideAddress(signal: AbortSignal): Promise<string | undefined> {
    const fields = await this.#call(GET_ADDRESS, signal);
    const address = addressIn(fields);
    // Another of its connections may have taken over.
    if (!address) this.#endpoint = undefined;
    if (fields.has('errorcode')) throw new Error(faultIn(fields));
    return address;
  }

  async open(port: Port, seconds: number, signal: AbortSignal): Promise<number> {
    // A router would overwrite another program's forward to this host.
    const before = await this.#entry(port, signal);
    if (before && !this.#isOurs(before))
      throw new PortRefused(`it has another forward, to ${quote(before.get('newinternalclient') ?? '')}`);
    if (performance.now() >= this.#isPermanentUntil) {
      if (await this.#lease(port, seconds, before === undefined, signal)) return seconds;
      this.#isPermanentUntil = performance.now() + PERMANENT_MEMORY_MS;
    }
    throw new Error('it offers only permanent leases');
  }

  async close(port: Port, signal: AbortSignal): Promise<void> {
    const entry = await this.#entry(port, signal);
    if (entry && this.#isOurs(entry)) await this.#call(['DeletePortMapping', keyOf(port)], signal);
  }

  /** Whether the router took a lease that ends. A forward that never did would keep a dead node's port. */
  async #lease(port: Port, seconds: number, isNew: boolean, signal: AbortSignal): Promise<boolean> {
    const values = {
      ...keyOf(port),
      NewInternalPort: port.number,
      NewInternalClient: this.#uplink.address,
      NewEnabled: 1,
      NewPortMappingDescription: DESCRIPTION,
      NewLeaseDuration: seconds,
    };
    const reply = await this.#call(['AddPortMapping', values], signal);
    if (reply.get('errorcode') === FAULTS.onlyPermanent) return false;
    if (reply.has('errorcode')) throw new PortRefused(faultIn(reply));
    // Some make it permanent without a word.
    if (!isNew || (await this.#entry(port, signal))?.get('newleaseduration') !== '0') return true;
    await this.close(port, signal);
    return false;
  }

  async #entry(port: Port, signal: AbortSignal): Promise<Fields | undefined> {
    const fields = await this.#call(['GetSpecificPortMappingEntry', keyOf(port)], signal);
    return fields.has('errorcode') ? undefined : fields;
  }

  #isOurs(entry: Fields): boolean {
    return (
      entry.get('newinternalclient') === this.#uplink.address &&
      entry.get('newportmappingdescription') === DESCRIPTION
    );
  }

  async #call(action: Action, signal: AbortSignal): Promise<Fields> {
    if (this.#endpoint) {
      try {
        return await call(this.#endpoint, this.#uplink, action, signal);
      } catch {
        // A router that has restarted often listens on another port.
        this.#endpoint = undefined;
      }
    }
    const endpoint = (this.#endpoint = await this.#find(signal));
    return call(endpoint, this.#uplink, action, signal);
  }

  async #find(signal: AbortSignal): Promise<Endpoint> {
    const endpoints = await findEndpoints(this.#uplink, signal);
    for (const endpoint of endpoints.length > 1 ? endpoints : [])
      if (addressIn(await call(endpoint, this.#uplink, GET_ADDRESS, signal))) return endpoint;
    if (!endpoints[0]) throw new Error('it lists no connection to the internet');
    return endpoints[0];
  }
}

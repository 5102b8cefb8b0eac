// NAT-PMP (RFC 6886), and its successor PCP (RFC 6887) for a router that speaks only that.
import { createHash } from 'node:crypto';
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import type { Port } from '../../model/forwards.ts';
import { exchange } from '../datagram.ts';
import type { Uplink } from '../uplink.ts';
import { PortRefused, TAKEN, type Protocol } from './protocol.ts';

const SERVER_PORT = 5351;
const FIRST_RESEND_MS = 250;
const REPLY = 0x80;
const UNSUPPORTED_VERSION = 1;

class OtherVersion extends Error {}

async function connected<T>(
  uplink: Uplink,
  signal: AbortSignal,
  work: (socket: Socket) => Promise<T>,
): Promise<T> {
  const socket = createSocket('udp4');
  try {
    await once(socket.bind({ address: uplink.address }), 'listening', { signal });
    // Connected, so that only the router is heard, and a closed port is known at once.
    socket.connect(SERVER_PORT, uplink.gateway);
    await once(socket, 'connect', { signal });
    return await work(socket);
  } finally {
    socket.close();
  }
}

/** Both versions begin with the version and the opcode, and have the result's low byte fourth. */
async function ask(
  socket: Socket,
  request: Buffer,
  fits: (reply: Buffer) => boolean,
  signal: AbortSignal,
): Promise<Buffer> {
  const isAnswer = (packet: Buffer): boolean =>
    packet[1] === REPLY + request.readUint8(1) && packet[0] === request[0] && fits(packet);
  const reply = await exchange(socket, {
    send: () => socket.send(request),
    read: (packet) => (packet[3] === UNSUPPORTED_VERSION || isAnswer(packet) ? packet : undefined),
    firstResendMs: FIRST_RESEND_MS,
    signal,
  });
  if (reply[3] === UNSUPPORTED_VERSION) throw new OtherVersion('it speaks another version');
  return reply;
}

function refusal(reply: Buffer, meanings: Partial<Record<number, string>>): string {
  return `${meanings[reply.readUint8(3)] ?? 'it refused'} (result ${reply[3]})`;
}

const dotted = (bytes: Buffer): string => bytes.join('.');

const PMP_NO_NETWORK = 3;
const PMP_RESULTS = { 2: 'not authorized', 3: 'it has no public address', 4: 'out of resources' };

export class NatPmp implements Protocol {
  readonly name = 'NAT-PMP';
  readonly #uplink: Uplink;

  constructor(uplink: Uplink) {
    this.#uplink = uplink;
  }

  async outsideAddress(signal: AbortSignal): Promise<string | undefined> {
    const reply = await this.#ask(Buffer.alloc(2), (packet) => packet.length >= 12, signal);
    if (reply[3] === PMP_NO_NETWORK) return undefined;
    if (reply[3] !== 0) throw new Error(refusal(reply, PMP_RESULTS));
    return dotted(reply.subarray(8, 12));
  }

  async open(port: Port, seconds: number, signal: AbortSignal): Promise<number> {
    const reply = await this.#map(port, port.number, seconds, signal);
    if (reply.readUint16BE(10) === port.number) return reply.readUint32BE(12);
    // It gave another port, and calls that success.
    await this.close(port, signal);
    throw new PortRefused(TAKEN);
  }

  /** It names our own port, so it cannot remove another host's forward. */
  async close(port: Port, signal: AbortSignal): Promise<void> {
    await this.#map(port, 0, 0, signal);
  }

  async #map(
    { number, protocol }: Port,
    outside: number,
    seconds: number,
    signal: AbortSignal,
  ): Promise<Buffer> {
    const request = Buffer.alloc(12);
    request.writeUint8(protocol === 'UDP' ? 1 : 2, 1);
    request.writeUint16BE(number, 4);
    request.writeUint16BE(outside, 6);
    request.writeUint32BE(seconds, 8);
    const fits = (packet: Buffer): boolean => packet.length >= 16 && packet.readUint16BE(8) === number;
    const reply = await this.#ask(request, fits, signal);
    if (reply[3] !== 0) throw new PortRefused(refusal(reply, PMP_RESULTS));
    return reply;
  }

  /** A refusal may stop short after its header. */
  #ask(request: Buffer, fits: (reply: Buffer) => boolean, signal: AbortSignal): Promise<Buffer> {
    const isWhole = (packet: Buffer): boolean => fits(packet) || (packet.length >= 8 && packet[3] !== 0);
    return connected(this.#uplink, signal, (socket) => ask(socket, request, isWhole, signal));
  }
}

const PCP = { version: 2, map: 1, preferFailure: 2, noNetwork: 7, headerBytes: 24, mapBytes: 60 };
const PCP_RESULTS = { 2: 'not authorized', 7: 'it has no public address', 8: 'out of resources', 11: TAKEN };

const mapped = (address: string): Buffer =>
  Buffer.from([...Buffer.alloc(10), 255, 255, ...address.split('.').map(Number)]);

export class Pcp implements Protocol {
  readonly name = 'PCP';
  readonly #uplink: Uplink;
  /** It shows that a forward is ours, so the next agent on this host must have the same. */
  readonly #nonce: Buffer;

  constructor(uplink: Uplink) {
    this.#uplink = uplink;
    this.#nonce = createHash('sha256').update(`nodevip ${uplink.address}`).digest().subarray(0, 12);
  }

  /** PCP tells it only with a forward. This one leads to a socket that hears nobody but the router. */
  outsideAddress(signal: AbortSignal): Promise<string | undefined> {
    return connected(this.#uplink, signal, async (socket) => {
      const port: Port = { number: socket.address().port, protocol: 'UDP' };
      const reply = await this.#map(socket, this.#request(port, 0, 1), signal);
      if (reply[3] === PCP.noNetwork) return undefined;
      if (reply[3] !== 0) throw new Error(refusal(reply, PCP_RESULTS));
      await this.close(port, signal);
      return dotted(reply.subarray(56, 60));
    });
  }

  async open(port: Port, seconds: number, signal: AbortSignal): Promise<number> {
    const thisPortOrNone = Buffer.from([PCP.preferFailure, 0, 0, 0]);
    const request = Buffer.concat([this.#request(port, port.number, seconds), thisPortOrNone]);
    const reply = await connected(this.#uplink, signal, (socket) => this.#map(socket, request, signal));
    if (reply[3] !== 0) throw new PortRefused(refusal(reply, PCP_RESULTS));
    if (reply.readUint16BE(42) === port.number) return reply.readUint32BE(4);
    await this.close(port, signal);
    throw new PortRefused(TAKEN);
  }

  async close(port: Port, signal: AbortSignal): Promise<void> {
    await connected(this.#uplink, signal, (socket) => this.#map(socket, this.#request(port, 0, 0), signal));
  }

  #request({ number, protocol }: Port, outside: number, seconds: number): Buffer {
    const request = Buffer.alloc(PCP.mapBytes);
    request.set([PCP.version, PCP.map]);
    request.writeUint32BE(seconds, 4);
    request.set(mapped(this.#uplink.address), 8);
    request.set(this.#nonce, 24);
    request.writeUint8(protocol === 'UDP' ? 17 : 6, 36);
    request.writeUint16BE(number, 40);
    request.writeUint16BE(outside, 42);
    request.set(mapped('0.0.0.0'), 44);
    return request;
  }

  #map(socket: Socket, request: Buffer, signal: AbortSignal): Promise<Buffer> {
    // The nonce, the protocol and our port.
    const subject = (packet: Buffer): Buffer => packet.subarray(24, 42);
    const fits = (packet: Buffer): boolean =>
      packet[3] === 0
        ? packet.length >= PCP.mapBytes && subject(packet).equals(subject(request))
        : packet.length >= PCP.headerBytes;
    return ask(socket, request, fits, signal);
  }
}

/** NAT-PMP comes first: it tells the address without a forward, and miniupnpd holds PCP to leases of 2 minutes. */
export class NatPmpOrPcp implements Protocol {
  #versions: [Protocol, Protocol];

  constructor(uplink: Uplink) {
    this.#versions = [new NatPmp(uplink), new Pcp(uplink)];
  }

  get name(): string {
    return this.#versions[0].name;
  }

  outsideAddress(signal: AbortSignal): Promise<string | undefined> {
    return this.#speak((version) => version.outsideAddress(signal));
  }

  open(port: Port, seconds: number, signal: AbortSignal): Promise<number> {
    return this.#speak((version) => version.open(port, seconds, signal));
  }

  close(port: Port, signal: AbortSignal): Promise<void> {
    return this.#speak((version) => version.close(port, signal));
  }

  async #speak<T>(work: (version: Protocol) => Promise<T>): Promise<T> {
    const [first, second] = this.#versions;
    try {
      return await work(first);
    } catch (error) {
      if (!(error instanceof OtherVersion)) throw error;
      this.#versions = [second, first];
      return work(second);
    }
  }
}

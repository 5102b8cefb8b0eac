// The library makes and reads the messages. Its own `request` is IPv4 only, cannot be aborted and leaks its socket.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import stun from '@msimerson/stun';
import ipaddr from 'ipaddr.js';
import { exchange } from '../datagram.ts';

/** RFC 8489, 6.2.1. */
const FIRST_RESEND_MS = 500;

type Reply = ReturnType<typeof stun.decode>;

function addressIn(reply: Reply): string | undefined {
  const masked = reply.getXorAddress()?.address;
  if (!masked) return reply.getAddress()?.address;
  // The last 12 bytes of an IPv6 address are masked with the transaction's id. Version 3.2.1 unmasks them with zeros.
  const mask = Buffer.concat([Buffer.alloc(4), reply.transactionId]);
  const bytes = ipaddr.parse(masked).toByteArray();
  return ipaddr.fromByteArray(bytes.map((byte, index) => byte ^ mask.readUint8(index))).toString();
}

/** Undefined for a packet that is garbled or another's, which RFC 8489 has a client drop in silence. */
function readReply(packet: Buffer, transactionId: Buffer): { address: string | undefined } | undefined {
  try {
    const reply = stun.decode(packet);
    if (!reply.transactionId.equals(transactionId)) return undefined;
    return { address: reply.type === stun.constants.STUN_BINDING_RESPONSE ? addressIn(reply) : undefined };
  } catch {
    return undefined;
  }
}

/** Gives the address that the server sees. */
export async function askStun(
  host: string,
  port: number,
  version: 4 | 6,
  signal: AbortSignal,
): Promise<{ text: string; from: string }> {
  const socket = createSocket(`udp${version}`);
  try {
    // Connected, so that only the server is heard, and a closed port is known at once.
    socket.connect(port, host);
    await once(socket, 'connect', { signal });
    const request = stun.createMessage(stun.constants.STUN_BINDING_REQUEST);
    const { address } = await exchange(socket, {
      send: () => socket.send(request.toBuffer()),
      read: (packet) => readReply(packet, request.transactionId),
      firstResendMs: FIRST_RESEND_MS,
      signal,
    });
    if (!address) throw new Error('it refused to tell the address');
    return { text: address, from: socket.address().address };
  } finally {
    socket.close();
  }
}

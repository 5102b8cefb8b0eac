import type { RemoteInfo, Socket } from 'node:dgram';
import { on } from 'node:events';

/** An honest answer fits into one packet. */
const MAX_REPLY_BYTES = 1500;

export interface Exchange<Reply> {
  send: () => void;
  /** Undefined for a packet that is not the answer. */
  read: (packet: Buffer, peer: RemoteInfo) => Reply | undefined;
  /** Each later wait is twice the one before. */
  firstResendMs: number;
  signal: AbortSignal;
}

/** Asks over UDP until an answer comes, the socket fails or the signal aborts. */
export async function exchange<Reply>(
  socket: Socket,
  { send, read, firstResendMs, signal }: Exchange<Reply>,
): Promise<Reply> {
  const packets = on(socket, 'message', { signal }) as AsyncIterable<[Buffer, RemoteInfo]>;
  let timer: NodeJS.Timeout | undefined;
  const ask = (waitMs: number): void => {
    send();
    timer = setTimeout(ask, waitMs, 2 * waitMs);
  };
  try {
    ask(firstResendMs);
    for await (const [packet, peer] of packets) {
      const reply = packet.length <= MAX_REPLY_BYTES ? read(packet, peer) : undefined;
      if (reply !== undefined) return reply;
    }
    throw new Error('the socket closed');
  } finally {
    clearTimeout(timer);
  }
}

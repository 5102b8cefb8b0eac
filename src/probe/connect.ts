// The only code that sends packets to a published address.
import { connect } from 'node:net';

/** `unreachable`: a router, or this machine, said that nobody has the address. */
export type Reply = 'answered' | 'refused' | 'silent' | 'unreachable';

const REPLIES: Partial<Record<string, Reply>> = {
  ECONNREFUSED: 'refused',
  // What a firewall's "administratively prohibited" becomes under IPv6, and this machine's own firewall.
  EACCES: 'refused',
  EPERM: 'refused',
  // The handshake was over before we looked.
  ECONNRESET: 'answered',
  ETIMEDOUT: 'silent',
  EHOSTUNREACH: 'unreachable',
  EHOSTDOWN: 'unreachable',
  ENETUNREACH: 'unreachable',
};

/** Opens a TCP connection and closes it, with no data. Throws what is a fault of this machine, such as too many open files. */
export function knock(host: string, port: number, timeoutMs: number): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const socket = connect({ host, port, timeout: timeoutMs });
    const end = (reply: Reply): void => {
      socket.destroy();
      resolve(reply);
    };
    socket.on('connect', () => end('answered'));
    // Timers run before sockets are read, so on a busy machine an answer may be waiting.
    socket.on('timeout', () => setImmediate(end, 'silent'));
    socket.on('error', (error: NodeJS.ErrnoException) => {
      const reply = REPLIES[error.code ?? ''];
      if (reply) end(reply);
      else reject(error);
    });
  });
}

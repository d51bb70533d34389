import { Socket } from 'node:net';

/** The sockets of a pool. The driver only ever half-closes one, which a silent server then keeps open for good. */
export class Sockets {
  private readonly open = new Set<Socket>();

  create(): Socket {
    const socket = new Socket();
    this.open.add(socket);
    return socket.once('close', () => this.open.delete(socket));
  }

  destroyAll(): void {
    for (const socket of this.open) socket.destroy();
  }
}

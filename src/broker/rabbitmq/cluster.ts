import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import { connect, type ChannelModel, type SocketOptions } from 'amqplib';
import { Outage } from '../../base/outage.js';

const HEARTBEAT_SECONDS = 10;
const CONNECT_TIMEOUT_MS = 5_000;

/** The nodes that a broker may connect to. Its connections share one outage, so that it is logged once. */
export class Cluster {
  readonly outage: Outage;
  private readonly nodes: URL[];
  private current: number;

  constructor(
    urls: string[],
    private readonly socketOptions: SocketOptions = {},
  ) {
    this.nodes = urls.map(withHeartbeat);
    this.current = randomInt(urls.length);
    this.outage = new Outage(`RabbitMQ at ${this.nodes.map(hostAndPort).join(', ')}`);
  }

  /** Tries each node once, starting with the last that answered. Aborting `signal` destroys the socket, at any time. */
  async connect(name: string, signal: AbortSignal): Promise<ChannelModel> {
    const first = this.current;
    const errors: unknown[] = [];
    for (let tried = 0; tried < this.nodes.length && !signal.aborted; tried++) {
      const index = (first + tried) % this.nodes.length;
      const options = {
        noDelay: true,
        // It measures silence on the socket until the handshake ends, not only the TCP connect.
        timeout: CONNECT_TIMEOUT_MS,
        ...this.socketOptions,
        clientProperties: { connection_name: name, ...this.socketOptions.clientProperties },
        signal,
      };
      try {
        const model = await connect(String(this.nodes[index]), options);
        coalesceWrites(model);
        this.current = index;
        return model;
      } catch (error) {
        errors.push(error);
      }
    }
    throw new AggregateError(errors);
  }
}

function withHeartbeat(text: string): URL {
  const url = new URL(text);
  if (!url.searchParams.has('heartbeat')) url.searchParams.set('heartbeat', String(HEARTBEAT_SECONDS));
  return url;
}

function hostAndPort({ hostname, port, protocol }: URL): string {
  return `${hostname}:${port || (protocol === 'amqps:' ? 5671 : 5672)}`;
}

/** amqplib writes a tick's frames in one loop but one at a time, which costs a system call and a packet for each. */
function coalesceWrites(model: ChannelModel): void {
  const { stream: socket } = model.connection as unknown as { stream: Socket };
  const write = socket.write.bind(socket);
  const uncork = socket.uncork.bind(socket);
  socket.write = (frame: Uint8Array) => {
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(uncork);
    }
    return write(frame);
  };
}

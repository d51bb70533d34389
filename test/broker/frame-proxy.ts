import { startProxy } from '../support/proxy.js';

/** A frame is its type (1 byte), channel (2) and size (4), then its payload, and an end mark. */
const HEADER_BYTES = 7;
const METHOD_TYPE = 1;
const METHODS = {
  '50.11': 'queue.declare-ok',
  '50.21': 'queue.bind-ok',
  '60.21': 'basic.consume-ok',
  '60.30': 'basic.cancel',
  '60.80': 'basic.ack',
};

/** A proxy to RabbitMQ that loses chosen frames from the server. Heartbeats and other channels go on as usual. */
export async function startFrameProxy(url) {
  const passed: string[] = [];
  let trap;

  function createSieve() {
    const stalled = new Set<number>();
    let unread = Buffer.alloc(0);

    function passes(frame) {
      const channel = frame.readUInt16BE(1);
      if (stalled.has(channel)) return false;
      const method = methodOf(frame);
      if (!trap || trap.method !== method) {
        passed.push(method);
        return true;
      }
      if (trap.stall) stalled.add(channel);
      trap.resolve();
      trap = undefined;
      return false;
    }

    return (chunk) => {
      const { frames, rest } = splitFrames(Buffer.concat([unread, chunk]));
      unread = rest;
      return Buffer.concat(frames.filter(passes));
    };
  }

  return Object.assign(await startProxy(url, createSieve), {
    /** Loses the next frame of `method`, and resolves then. */
    drop: (method) => new Promise((resolve) => (trap = { method, resolve, stall: false })),
    /** The same, and all that follows on its channel, as when the server's end of that is stuck. */
    stallAt: (method) => new Promise((resolve) => (trap = { method, resolve, stall: true })),
    countPassed: (method) => passed.filter((each) => each === method).length,
  });
}

function splitFrames(bytes) {
  const frames: Buffer[] = [];
  let rest = bytes;
  while (rest.length >= HEADER_BYTES) {
    const length = HEADER_BYTES + rest.readUInt32BE(3) + 1;
    if (rest.length < length) break;
    frames.push(rest.subarray(0, length));
    rest = rest.subarray(length);
  }
  return { frames, rest };
}

function methodOf(frame) {
  if (frame[0] !== METHOD_TYPE) return undefined;
  return METHODS[`${frame.readUInt16BE(HEADER_BYTES)}.${frame.readUInt16BE(HEADER_BYTES + 2)}`];
}

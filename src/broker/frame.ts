import { crc32 } from 'node:zlib';

/**
 * Every message is text: a line with its kind and a checksum, a line of JSON, and then a line for each encoded value.
 * Values are never escaped or parsed on the way. The checksum stands in for a schema: what passes it was written by
 * a replica, and replicas only ever add fields.
 */
export type Kind = 'jobs' | 'report' | 'cancelled' | 'ended';

const CHECKSUM_LENGTH = 8;

export function frame(kind: Kind, header: object, lines: string[] = []): Buffer {
  const opening = `flexiq/${kind} `;
  const body = Buffer.from([opening + ' '.repeat(CHECKSUM_LENGTH), JSON.stringify(header)].concat(lines).join('\n'));
  body.write(checksumOf(body, opening.length), opening.length);
  return body;
}

/** Undefined for a message that is of another kind, corrupt or foreign. */
export function unframe<Header>(kind: Kind, body: Buffer): { header: Header; lines: string[] } | undefined {
  const opening = `flexiq/${kind} `;
  const start = opening.length + CHECKSUM_LENGTH;
  if (body.toString('latin1', 0, start) !== opening + checksumOf(body, opening.length)) return undefined;
  const lines = body.toString('utf8', start + 1).split('\n');
  return { header: JSON.parse(lines.shift()!) as Header, lines };
}

function checksumOf(body: Buffer, at: number): string {
  return crc32(body.subarray(at + CHECKSUM_LENGTH))
    .toString(16)
    .padStart(CHECKSUM_LENGTH, '0');
}

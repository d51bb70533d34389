import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { Injectable } from '@nestjs/common';
import { currentJob, Task } from 'nestjs-flexiq';
import { listFiles } from './files.js';

interface Checksum {
  path: string;
  bytes: number;
  sha256: string;
}

export interface Summary {
  files: number;
  bytes: number;
  /** The SHA-256 of what `sha256sum` prints for the files, in order. */
  sha256: string;
  /** Why each unreadable file could not be read. */
  errors: string[];
}

// A missing or forbidden file will be no different a second later, so these tasks are not retried.
@Injectable()
export class ChecksumTasks {
  @Task('listFiles', { maxRetries: 0 })
  list(folder: string): Promise<string[]> {
    return listFiles(folder);
  }

  @Task('checksumFile', { maxRetries: 0 })
  async checksum(path: string): Promise<Checksum> {
    const job = currentJob();
    const folder = (await job.input()) as string;
    const file = createReadStream(join(folder, path), { signal: job.signal });
    const hash = createHash('sha256');
    for await (const chunk of file) hash.update(chunk as Buffer);
    return { path, bytes: file.bytesRead, sha256: hash.digest('hex') };
  }

  @Task('summarize')
  summarize(outcomes: PromiseSettledResult<Checksum>[]): Summary {
    const checksums = outcomes.filter((outcome) => outcome.status === 'fulfilled').map(({ value }) => value);
    const listing = checksums.map(({ sha256, path }) => `${sha256}  ${path}\n`).join('');
    return {
      files: checksums.length,
      bytes: checksums.reduce((total, { bytes }) => total + bytes, 0),
      sha256: createHash('sha256').update(listing).digest('hex'),
      errors: outcomes.filter((outcome) => outcome.status === 'rejected').map(({ reason }) => reason.message),
    };
  }
}

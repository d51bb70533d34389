import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { copyFile, mkdir, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { Injectable } from '@nestjs/common';
import { currentJob, NonRetryableError, Task } from 'nestjs-flexiq';

export interface Transfer {
  from: string;
  to: string;
}

// The steps of one file can run on different replicas. With more than one, the scratch folder must be shared.
@Injectable()
export class ArchiveTasks {
  @Task('planTransfers', { maxRetries: 0 })
  async plan({ from, to }: Transfer): Promise<Transfer[]> {
    const entries = await readdir(from, { withFileTypes: true });
    await mkdir(to, { recursive: true });
    const names = entries.filter((entry) => entry.isFile() || entry.isSymbolicLink()).map(({ name }) => name);
    return names.sort().map((name) => ({ from: join(from, name), to: join(to, `${name}.gz`) }));
  }

  @Task('compress', { maxRetries: 0 })
  async compress(file: Transfer): Promise<Transfer> {
    const scratch = createWriteStream(scratchPath(), { mode: 0o600 });
    await pipeline(createReadStream(file.from), createGzip(), scratch, { signal: currentJob().signal });
    return file;
  }

  @Task('verify')
  async verify(file: Transfer): Promise<Transfer> {
    const { signal } = currentJob();
    const original = await pipeline(createReadStream(file.from), sha256, { signal });
    const archived = await pipeline(createReadStream(scratchPath()), createGunzip(), sha256, { signal });
    if (original !== archived) throw new NonRetryableError(`${file.from} changed while it was being archived.`);
    return file;
  }

  @Task('publish', { maxRetries: 1 })
  async publish({ to }: Transfer): Promise<string> {
    await copyFile(scratchPath(), to);
    return to;
  }

  /** Runs after a success, a failure or a cancel, and only once the other steps have stopped writing. */
  @Task('removeScratch')
  removeScratch(): Promise<void> {
    return rm(scratchPath(), { force: true });
  }
}

/** Named after the child run, so that the clean-up can find it even if no step returned anything. */
function scratchPath(): string {
  return join(tmpdir(), `archive-${currentJob().runId}.gz`);
}

async function sha256(chunks: AsyncIterable<string | Buffer>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable, Logger } from '@nestjs/common';
import { Task } from 'nestjs-flexiq';

type Usage = [folder: string, bytes: number];

@Injectable()
export class UsageTasks {
  private readonly logger = new Logger(UsageTasks.name);
  private readonly root = process.env.FOLDER ?? '.';

  @Task('listFolders')
  async list(): Promise<string[]> {
    const entries = await readdir(this.root, { withFileTypes: true });
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  }

  @Task('measureFolder')
  async measure(folder: string): Promise<Usage> {
    let bytes = 0;
    for (const entry of await readdir(join(this.root, folder), { withFileTypes: true, recursive: true })) {
      if (entry.isFile()) bytes += (await stat(join(entry.parentPath, entry.name))).size;
    }
    return [folder, bytes];
  }

  @Task('reportUsage')
  report(usages: Usage[], hour: Date): Record<string, number> {
    const bytesByFolder = Object.fromEntries(usages);
    this.logger.log(`Bytes at ${hour.toISOString()}: ${JSON.stringify(bytesByFolder)}`);
    return bytesByFolder;
  }
}

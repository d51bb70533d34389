import { appendFileSync, closeSync, fstatSync, openSync, readSync } from 'node:fs';

/** What the replicas of one test did. It is a file, written synchronously, so that SIGKILL loses none of it. */
export class Journal {
  private readonly entries: any[] = [];
  private offset = 0;

  constructor(private readonly path: string) {}

  write(entry) {
    appendFileSync(this.path, `${JSON.stringify(entry)}\n`);
  }

  /** The entries that have all the fields of `filter`. */
  read(filter = {}) {
    this.catchUp();
    const fields = Object.entries(filter);
    return this.entries.filter((entry) => fields.every(([key, value]) => entry[key] === value));
  }

  private catchUp() {
    const file = openSync(this.path, 'a+');
    const added = Buffer.alloc(fstatSync(file).size - this.offset);
    readSync(file, added, 0, added.length, this.offset);
    closeSync(file);
    const whole = added.subarray(0, added.lastIndexOf('\n') + 1);
    this.offset += whole.length;
    for (const line of String(whole).split('\n').slice(0, -1)) this.entries.push(JSON.parse(line));
  }
}

/* istanbul ignore file -- runs from its source text, where coverage counters do not exist */
import type { Extension, PGlite, PGliteOptions } from '@electric-sql/pglite';
import type { createFromTemplate } from './thread-template.js';

/** The parts of PGlite's Emscripten module that are adjusted here. Tests pin them. */
interface Runtime {
  FS: { isDir(mode: number): boolean };
  NODEFS: {
    tryFSOperation(operation: () => void): void;
    stream_ops: { fsync?(file: { nfd: number; node: { mode: number } }): number };
  };
  _PostgresMainLoopOnce(): void;
}

/** Starts PostgreSQL in this thread, on `dataDirectory` or in memory. `die` is told why, if it fails then or later. */
export async function startPGlite(
  require: NodeJS.Require,
  dataDirectory: string | undefined,
  die: (reason: string) => never,
  createInMemory: typeof createFromTemplate,
): Promise<PGlite> {
  const fs = require('node:fs') as typeof import('node:fs');
  const { PGlite } = require('@electric-sql/pglite') as typeof import('@electric-sql/pglite');

  // Emscripten's fdatasync does nothing, and its fsync calls a hook that its Node file system leaves out.
  const addFsync = ({ FS, NODEFS }: Runtime) => {
    NODEFS.stream_ops.fsync = ({ nfd, node }) => {
      if (!FS.isDir(node.mode)) NODEFS.tryFSOperation(() => fs.fdatasyncSync(nfd));
      else if (process.platform !== 'win32') NODEFS.tryFSOperation(() => fs.fsyncSync(nfd));
      return 0;
    };
  };
  const fsync: Extension = {
    name: 'fsync',
    setup: async (_, emscripten: { preRun: unknown[] }) => ({
      emscriptenOpts: { ...emscripten, preRun: [...emscripten.preRun, addFsync] },
    }),
  };

  const settings = [
    'shared_buffers=16MB',
    'wal_level=minimal',
    'max_wal_senders=0',
    'min_wal_size=32MB',
    'client_min_messages=error',
    'log_min_messages=fatal',
    'log_min_error_statement=panic',
    ...(dataDirectory ? ['fsync=on', 'wal_sync_method=fsync'] : ['full_page_writes=off', 'wal_init_zero=off']),
  ];

  let complaint = '';
  const fail = (error: unknown) => die(complaint || String((error as Error | undefined)?.message ?? error));
  const options: PGliteOptions = {
    dataDir: dataDirectory && `file://${dataDirectory}`,
    startParams: [...PGlite.defaultStartParams, ...settings.flatMap((setting) => ['-c', setting])],
    initDbStartParams: [
      '-c',
      'shared_buffers=16MB',
      ...(dataDirectory ? [] : ['--no-data-checksums', '--wal-segsize=1']),
    ],
    extensions: { fsync },
    onStderr: (line) => {
      complaint = /(?:FATAL|PANIC): +(.*)/.exec(line)?.[1] ?? complaint;
      return false;
    },
  };
  const database = await (dataDirectory ? PGlite.create(options) : createInMemory(require, options)).catch(fail);

  // PGlite swallows the death of PostgreSQL and carries on with what is left of it, or spins.
  const SQL_ERROR_STATUS = 100;
  const runtime = database.Module as unknown as Runtime;
  const step = runtime._PostgresMainLoopOnce.bind(runtime);
  runtime._PostgresMainLoopOnce = () => {
    try {
      step();
    } catch (error) {
      if ((error as { status?: number }).status === SQL_ERROR_STATUS || !database.ready) throw error;
      fail(error);
    }
  };
  return database;
}

import { execSync, spawn } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { dropNamespace, freshNamespace } from '../support/namespace.js';
import { scratchDirectory } from '../support/scratch.js';
import { startService } from './service.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const { FLEXIQ_TEST_DATABASE_URL: DATABASE_URL, FLEXIQ_TEST_AMQP_URL: AMQP_URL, PATH } = process.env;

function linesOf(file: string) {
  const text = readFileSync(join(ROOT, 'examples/service', file), 'utf8');
  return text.replaceAll('\\\n', '').match(/^[^#\n].*/gm)!;
}

function copyContext() {
  const context = scratchDirectory('context');
  const allowed = linesOf('Dockerfile.dockerignore').filter((line) => line.startsWith('!'));
  for (const path of allowed.map((line) => line.slice(1))) {
    cpSync(join(ROOT, path), join(context, path), { recursive: true });
  }
  return context;
}

/** Follows the Dockerfile with no container engine: folders stand for its stages, and this Node for the base image's. */
function followDockerfile() {
  const [context, root] = [copyContext(), scratchDirectory('image')];
  chmodSync(root, 0o755);
  const image = { cwd: root, env: {}, uid: 0, command: [] as string[] };
  const instructions = {
    FROM: () => (image.env = {}),
    WORKDIR: (path) => mkdirSync((image.cwd = join(root, path))),
    ENV: (...pairs) => Object.assign(image.env, Object.fromEntries(pairs.map((pair) => pair.split('=')))),
    COPY(...words) {
      const from = words[0].startsWith('--from=') ? root : context;
      for (const path of words.slice(from === root ? 1 : 0, -1)) {
        const name = statSync(join(from, path)).isDirectory() ? '' : basename(path);
        cpSync(join(from, path), join(image.cwd, words.at(-1), name), { recursive: true });
      }
    },
    RUN(...words) {
      const env = { ...process.env, NODE_ENV: undefined, ...image.env };
      execSync(`(${words.join(' ')}) >&2`, { cwd: image.cwd, env, stdio: 'pipe' });
    },
    USER: (user) => (image.uid = Number.parseInt(user)),
    EXPOSE: () => {},
    CMD: (...words) => (image.command = JSON.parse(words.join(' '))),
  };
  for (const [name, ...words] of linesOf('Dockerfile').map((line) => line.split(/ +/))) instructions[name!](...words);
  return image;
}

it("follows the Dockerfile's steps to a service that needs no root, completes a run and ends on SIGTERM", async () => {
  const { cwd, env, uid, command } = followDockerfile();
  expect(uid).toBeGreaterThan(0);
  const user = process.getuid!() === 0 ? { uid, gid: uid } : {};
  const FLEXIQ_NAMESPACE = freshNamespace();

  const service = await startService({ DATABASE_URL, AMQP_URL, FLEXIQ_NAMESPACE }, (given) =>
    spawn(command[0]!, command.slice(1), { cwd, ...user, env: { PATH, ...env, ...given } }),
  );
  try {
    const { body } = await service.submit(10_000);

    expect(await service.ended(body.runId)).toMatchObject({ state: 'completed', result: 1_229 });
    expect(await service.stop()).toBe(0);
  } finally {
    await service.stop('SIGKILL');
    await dropNamespace(FLEXIQ_NAMESPACE, { queues: ['primes'] });
  }
}, 600_000);

import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { forkScript } from '../support/fork.js';
import { describeWith } from '../support/requirements.js';
import { serverOptions } from './apps.js';

describeWith('servers')('no handle stays open', () => {
  it.each([
    ['an app that closes', /^completed/],
    ['a refused boot', /two handlers/],
    ['a test that closes', /^completed/],
    ['a test that fails to compile before the engine is open', /can't resolve dependencies/],
    ['a test that fails to compile after it', /^Threw/],
  ])('after %s', async (scenario, outcome) => {
    const env = { OPTIONS: JSON.stringify(serverOptions()) };
    const child = forkScript('test/nest/exiting-app.ts', env, { args: [scenario], silent: true } as object);
    const [output, errors, [code]] = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, 'exit')]);
    expect({ output, errors, code }).toEqual({ output: expect.stringMatching(outcome), errors: '', code: 0 });
  });
});

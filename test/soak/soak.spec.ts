import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { forkScript } from '../support/fork.js';
import { describeWith } from '../support/requirements.js';

describeWith('private servers')('a short soak', () => {
  it('ends every run as the interpreter says and leaves nothing open, while replicas and servers die', async () => {
    const args = ['--runs', '800', '--faults', '15', '--seed', '1'];
    const soak = forkScript('test/soak/main.ts', {}, { args, silent: true } as any);
    const [summary, problems, [code]] = await Promise.all([text(soak.stdout!), text(soak.stderr!), once(soak, 'exit')]);

    expect({ code, problems }).toEqual({ code: 0, problems: '' });
    expect(summary).toMatch(/Runs: +800 /);
    expect(summary).toMatch(/Faults: 15 .*broker kill.*database kill.*replica SIGKILL/);
  }, 420_000);
});

import { formatCount } from '../../base/text.js';
import type { RunStatus } from '../../client/views.js';
import { RUN_STATES } from '../../workflow/state.js';
import { type Address, go, toQuery, useTitle } from './address.js';
import { shortId, Time, timeBetween } from './components/facts.js';
import { Jump } from './components/jump.js';
import { Empty, Loaded } from './components/notices.js';
import { ProgressBar, StatusBadge } from './components/status.js';
import { Pager, Tabs } from './components/tabs.js';
import { useReading, type Wire } from './server.js';

export function RunsPage({ address: { name, state, before } }: { address: Address }) {
  useTitle('Runs');
  const reading = useReading('runs', { name, state, before }, { everyMs: 1_500 });
  return (
    <>
      <h1>Runs</h1>
      <Filters name={name} state={state} />
      <section class="card">
        <Loaded reading={reading} what="the runs">
          {({ runs, hasOlder }) => (
            <>
              {runs.length > 0 ? <RunTable runs={runs} /> : <NoRuns filtered={Boolean(name ?? state ?? before)} />}
              <Pager
                links={{
                  Newest: before ? { name, state } : undefined,
                  Older: hasOlder ? { name, state, before: runs.at(-1)!.runId } : undefined,
                }}
              />
            </>
          )}
        </Loaded>
      </section>
    </>
  );
}

function Filters({ name, state }: Address) {
  const { data: known = [] } = useReading('names', {}, { everyMs: 15_000 });
  const names = !name || known.includes(name) ? known : [name, ...known];
  const tabs = [undefined, ...RUN_STATES].map((one) => ({
    label: one ?? 'all',
    to: { name, state: one },
    current: one === state,
  }));
  return (
    <div class="toolbar">
      <Tabs label="State" tabs={tabs} />
      <select
        aria-label="Workflow"
        value={name ?? ''}
        onChange={(event) => go({ name: event.currentTarget.value, state })}
      >
        <option value="">All workflows</option>
        {names.map((one) => (
          <option key={one} value={one}>
            {one}
          </option>
        ))}
      </select>
      <Jump
        label="Go to a run by its id"
        pattern="[0-9a-fA-F\-]{36}"
        hint="A whole run id"
        onJump={(run) => go({ run })}
      />
    </div>
  );
}

function NoRuns({ filtered }: { filtered: boolean }) {
  if (!filtered) return <Empty title="No runs yet">A run shows here as soon as it is submitted.</Empty>;
  return (
    <Empty title="No runs match">
      <a href="?">Show all runs</a>
    </Empty>
  );
}

function RunTable({ runs }: { runs: Wire<RunStatus>[] }) {
  return (
    <table class="runs">
      <thead>
        <tr>
          <th>Run</th>
          <th class="state">State</th>
          <th class="progress">Progress</th>
          <th class="time optional">Created</th>
          <th class="number optional">Duration</th>
        </tr>
      </thead>
      <tbody>
        {runs.map(({ runId, name, state, error, progress, createdAt, completedAt }) => (
          <tr key={runId}>
            <td class="clipped">
              <a class="row-link" href={toQuery({ run: runId })}>
                {name}
              </a>
              <code class="id optional">{shortId(runId)}</code>
              {error && <small class="clipped error">{error.message}</small>}
            </td>
            <td>
              <StatusBadge status={state} />
            </td>
            <td>
              <ProgressBar {...progress} />
              <small>
                {formatCount(progress.completed)} of {formatCount(progress.total)}{' '}
                {progress.failed > 0 && <span class="error">· {formatCount(progress.failed)} failed</span>}
              </small>
            </td>
            <td class="muted optional">
              <Time at={createdAt} />
            </td>
            <td class="muted number optional">{timeBetween(createdAt, completedAt)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

import { formatCount, pluralize } from '../../base/text.js';
import { formatDuration } from '../../client/inspection/wording.js';
import type { QueueOverview } from '../../client/queues.js';
import { useTitle } from './address.js';
import { Facts } from './components/facts.js';
import { Empty, Loaded, Warning } from './components/notices.js';
import type { Reading } from './server.js';

/** A larger fleet is folded away. */
const OPEN_WORKERS = 5;

export function isUnserved({ unserved, waiting, workers }: QueueOverview): boolean {
  return unserved.length > 0 || (waiting > 0 && workers.length === 0);
}

export function QueuesPage({ queues }: { queues: Reading<QueueOverview[]> }) {
  useTitle('Queues');
  return (
    <>
      <h1>Queues</h1>
      <Loaded reading={queues} what="the queues">
        {(all) =>
          all.length === 0 ? (
            <section class="card">
              <Empty title="No queues yet">A queue shows here once a worker serves it or a job waits in it.</Empty>
            </section>
          ) : (
            all
              .toSorted((a, b) => Number(isUnserved(b)) - Number(isUnserved(a)))
              .map((queue) => <Queue key={queue.name} queue={queue} />)
          )
        }
      </Loaded>
    </>
  );
}

function Queue({ queue }: { queue: QueueOverview }) {
  const { name, waiting, running, oldestWaitMs, workers, slots, rateLimit, unserved } = queue;
  return (
    <section class={isUnserved(queue) ? 'card queue unserved' : 'card queue'} aria-label={`Queue ${name}`}>
      <header>
        <h2>{name}</h2>
        {isUnserved(queue) && <span class="alarm">unserved</span>}
        {rateLimit && (
          <small>
            At most {pluralize(rateLimit.max, 'start')} in {formatDuration(rateLimit.perMs)}
          </small>
        )}
      </header>
      <Facts
        of={{
          Waiting: formatCount(waiting),
          'Oldest wait': waiting > 0 ? formatDuration(oldestWaitMs) : '–',
          Running: formatCount(running),
          Slots: formatCount(slots),
          Workers: formatCount(workers.length),
        }}
      />
      {unserved.map((work) => (
        <Warning key={work.task}>
          {pluralize(work.waiting, 'job')} of <code>{work.task}</code> cannot start. {work.reason}
        </Warning>
      ))}
      {workers.length > 0 && (
        <details open={workers.length <= OPEN_WORKERS}>
          <summary>{pluralize(workers.length, 'live worker')}</summary>
          <ul>
            {workers.map((worker) => (
              <li key={worker.id}>
                <code>{worker.label}</code>
                <small>
                  {pluralize(worker.slots, 'slot')} · heard from {formatDuration(worker.silentMs)} ago
                </small>
              </li>
            ))}
          </ul>
        </details>
      )}
    </section>
  );
}

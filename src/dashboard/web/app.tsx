import { useLayoutEffect, useRef } from 'preact/hooks';
import { pluralize } from '../../base/text.js';
import { toQuery, useAddress } from './address.js';
import { ThemeSwitch } from './components/theme-switch.js';
import { isUnserved, QueuesPage } from './queues-page.js';
import { RunPage } from './run/run-page.js';
import { RunsPage } from './runs-page.js';
import { useReading } from './server.js';

export function App() {
  const address = useAddress();
  const onQueues = address.view === 'queues';
  const queues = useReading('queues', {}, { everyMs: onQueues ? 2_000 : 15_000 });
  const unserved = queues.data?.filter(isUnserved).length;
  const main = usePageStart(onQueues ? 'queues' : address.run);
  return (
    <>
      <header class="top">
        <a class="brand" href="?">
          <img src="?asset=icon" alt="" width={24} height={24} />
          flexiq
        </a>
        <nav aria-label="Pages">
          <a href="?" aria-current={!onQueues && 'page'}>
            Runs
          </a>
          <a href={toQuery({ view: 'queues' })} aria-current={onQueues && 'page'}>
            Queues
            {unserved ? (
              <span class="alarm" title={`${pluralize(unserved, 'queue')} with work that no worker can take`}>
                {unserved} unserved
              </span>
            ) : null}
          </a>
        </nav>
        <ThemeSwitch />
      </header>
      <main ref={main} tabIndex={-1}>
        {onQueues ? (
          <QueuesPage queues={queues} />
        ) : address.run ? (
          <RunPage key={address.run} address={address} />
        ) : (
          <RunsPage address={address} />
        )}
      </main>
    </>
  );
}

/** The link that was followed is gone with its page, so the keyboard goes on from the top of the new one. */
function usePageStart(page: string | undefined) {
  const main = useRef<HTMLElement>(null);
  const shown = useRef(page);
  useLayoutEffect(() => {
    if (shown.current === page) return;
    shown.current = page;
    main.current!.focus();
    scrollTo(0, 0);
  }, [page]);
  return main;
}

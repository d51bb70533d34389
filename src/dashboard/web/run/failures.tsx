import { pluralize } from '../../../base/text.js';
import type { FailureGroup } from '../../../client/inspection/failures.js';
import { formatGroupSize, SAMPLE_NOTE } from '../../../client/inspection/wording.js';
import { type Address, toQuery } from '../address.js';
import { Loaded } from '../components/notices.js';
import { useReading } from '../server.js';
import type { Scene } from './scene.js';

export function FailureCard({ scene: { report, address, polling } }: { scene: Scene }) {
  const reading = useReading('failures', { run: report.runId }, polling);
  if (reading.data ? reading.data.groups.length === 0 : report.progress.failed === 0) return null;
  return (
    <section class="card failures" aria-label="Failures">
      <header>
        <h2>Failures</h2>
        <small>grouped by error</small>
      </header>
      <Loaded reading={reading} what="the failures" quiet>
        {({ groups, omitted }) => (
          <>
            <ul>
              {groups.map((group) => (
                <Group group={group} address={address} />
              ))}
            </ul>
            {omitted > 0 && <small class="note">And {pluralize(omitted, 'rarer error')}.</small>}
            {groups.some(({ accuracy }) => accuracy === 'estimate') && <small class="note">{SAMPLE_NOTE}</small>}
          </>
        )}
      </Loaded>
    </section>
  );
}

function Group({ group, address }: { group: FailureGroup; address: Address }) {
  return (
    <li>
      <span class={group.retrying ? 'badge cancelled' : 'badge failed'}>{formatGroupSize(group)}</span>
      <div>
        <p class="message">
          <strong>{group.name}</strong> {group.message}
        </p>
        {group.retrying && <small>Waiting to be tried again</small>}
        {group.samples.map(({ nodeName, item }) => (
          <small key={nodeName} class="clipped">
            <a href={toQuery({ ...address, node: nodeName })}>{nodeName}</a> <code>{item}</code>
          </small>
        ))}
      </div>
    </li>
  );
}

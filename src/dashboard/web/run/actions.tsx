import { useState } from 'preact/hooks';
import { pluralize } from '../../../base/text.js';
import type { RunReport } from '../../../client/inspection/run-report.js';
import { Dialog } from '../components/dialog.js';
import { act, type Wire } from '../server.js';

interface Question {
  action: 'retry' | 'cancel';
  label: string;
  effect: string;
}

export function Actions({ report, onChanged }: { report: Wire<RunReport>; onChanged: () => void }) {
  // Held as it was asked, so that a run that ends meanwhile does not turn "cancel" into "retry" under the pointer.
  const [asked, setAsked] = useState<Question>();
  const offered = questionFor(report);
  const close = () => {
    setAsked(undefined);
    onChanged();
  };
  return (
    <>
      {offered && (
        <button class={offered.action === 'retry' ? 'primary' : ''} onClick={() => setAsked(offered)}>
          {offered.label}…
        </button>
      )}
      {asked && <Confirmation question={asked} report={report} onClose={close} />}
    </>
  );
}

function questionFor({ state, cancelling, retryable, progress }: Wire<RunReport>): Question | undefined {
  if (cancelling) {
    const effect = 'The run has been cancelled already. This also cancels its "always" steps, such as a clean-up.';
    return { action: 'cancel', label: 'Cancel the rest', effect };
  }
  if (state === 'running') {
    const effect =
      'Waiting jobs will not start, and running ones are told to stop. Steps marked "always" still run. ' +
      'A retry can resume the run later.';
    return { action: 'cancel', label: 'Cancel run', effect };
  }
  if (!retryable) return undefined;
  const effect =
    'What failed or was cancelled runs again, and so does every step after it. ' +
    `Other nodes keep their results; ${pluralize(progress.completed, 'has', 'have')} completed so far.`;
  return { action: 'retry', label: 'Retry run', effect };
}

function Confirmation(props: { question: Question; report: Wire<RunReport>; onClose: () => void }) {
  const { question, report, onClose } = props;
  const [{ busy, error }, setOutcome] = useState<{ busy?: boolean; error?: string }>({});
  const confirm = () => {
    setOutcome({ busy: true });
    act(question.action, report.runId).then(onClose, ({ message }: Error) => setOutcome({ error: message }));
  };
  return (
    <Dialog kind="question" label={question.label} onClose={onClose}>
      <h2>
        {question.action === 'retry' ? 'Retry' : 'Cancel'} this run of {report.name}?
      </h2>
      <p>{question.effect}</p>
      {error && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      <footer>
        <button onClick={onClose}>Go back</button>
        <button class={question.action === 'retry' ? 'primary' : 'danger'} disabled={busy} onClick={confirm}>
          {question.label}
        </button>
      </footer>
    </Dialog>
  );
}

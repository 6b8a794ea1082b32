import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../basics/errors';
import { type Action, type ActionReply, basisOf } from '../action';
import type { Job } from '../api';
import { send } from './data';
import { Alert, type JobProps } from './parts';
import { type Question, questionOf } from './questions';
import { go } from './route';

const ASKED = 'onetick:asked';
/** Or else the second half of a double click, or a second Enter, could confirm a question that nobody has read. */
const DOUBLE_CLICK_MS = 500;

interface Asked extends Question {
  action: Action;
  label: string;
  id: string;
  basis: string;
}

/** Makes a button that asks first, or none for a viewer who may not operate. `itemKey` is the action's item, as it is shown. */
export function buttonsFor(
  { scene: { overview }, job }: JobProps,
  itemKey?: string,
): (label: string, action: Action) => JSX.Element | null {
  const ask = (label: string, action: Action): void => {
    const id = `${new Date(overview.now).toISOString()}#${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(16).padStart(16, '0')}`;
    const basis = basisOf(action, job);
    const detail: Asked = { ...questionOf(action, job, itemKey), action, label, id, basis };
    dispatchEvent(new CustomEvent(ASKED, { detail }));
  };
  if (!overview.viewer.canOperate || job.removed) return () => null;
  return (label, action) => (
    <button
      type="button"
      class="action"
      aria-label={itemKey && `${label} ${itemKey}`}
      onClick={() => ask(label, action)}
    >
      {label}
    </button>
  );
}

export const canRun = ({ hasNoRun, runsOn, trouble }: Job): boolean =>
  !hasNoRun && runsOn !== 'command' && trouble?.kind !== 'renamed';

/** What can be asked of a job as it stands. */
export function JobActions({ scene, job }: JobProps): JSX.Element {
  const { job: name, run, pause, trouble, scheduled } = job;
  const button = buttonsFor({ scene, job });
  return (
    <p class="actions">
      {canRun(job) && button('Run now', { type: 'run', job: name })}
      {pause || trouble?.kind === 'renamed'
        ? button('Resume', { type: 'resume', job: name })
        : button('Pause', { type: 'pause', job: name })}
      {run && button('Cancel the run', { type: 'cancel', job: name, tick: run.tick })}
      {!run && scheduled?.isRunning && button('Cancel running items', { type: 'cancel', job: name })}
    </p>
  );
}

/** The page has one, so that a question outlasts the button that asked it. */
export function Confirmation(): JSX.Element {
  const [asked, setAsked] = useState<Asked>();
  const [done, setDone] = useState<string>();
  useEffect(() => addEventListener(ASKED, (event) => setAsked((event as CustomEvent<Asked>).detail)), []);
  useEffect(() => {
    const timer = setTimeout(() => setDone(undefined), 10_000);
    return () => clearTimeout(timer);
  }, [done]);
  const end = (reply?: ActionReply): void => {
    // A dialog tells that it has closed a frame later, when the next question may be open.
    setAsked((open) => (open === asked ? undefined : open));
    setDone(reply?.message);
    if (asked && reply?.tick && asked.action.type === 'run')
      go({ of: asked.action.job, tick: reply.tick, to: '' });
  };
  return (
    <>
      {asked && <Dialog key={asked.id} asked={asked} onEnd={end} />}
      <div role="status" class="done">
        {done && <p>{done}</p>}
      </div>
    </>
  );
}

function Dialog({ asked, onEnd }: { asked: Asked; onEnd(reply?: ActionReply): void }): JSX.Element {
  const { title, effects, action, label, id, basis } = asked;
  const dialog = useRef<HTMLDialogElement>(null);
  const reply = useRef<ActionReply>(undefined);
  const [{ isSending, error }, setState] = useState<{ isSending?: boolean; error?: string }>({});
  const [isReady, setReady] = useState(false);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    const timer = setTimeout(() => setReady(true), DOUBLE_CLICK_MS);
    const close = (): void => dialog.current?.close();
    addEventListener('popstate', close);
    return () => {
      clearTimeout(timer);
      removeEventListener('popstate', close);
    };
  }, []);
  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    if (isSending || !isReady) return;
    const fields = Object.fromEntries(new FormData(event.target as HTMLFormElement));
    setState({ isSending: true });
    try {
      reply.current = await send({ ...fields, ...action, id, basis });
      dialog.current?.close();
    } catch (fault) {
      setState({ error: messageOf(fault) });
    }
  };
  return (
    <dialog
      ref={dialog}
      aria-labelledby="question"
      onClose={() => onEnd(reply.current)}
      onCancel={(event) => isSending && event.preventDefault()}
    >
      <form onSubmit={submit}>
        <h2 id="question">{title}</h2>
        <p>{effects.filter(Boolean).join(' ')}</p>
        {action.type === 'pause' && (
          <>
            <label>
              Reason <input name="reason" maxLength={300} />
            </label>
            <label>
              For <input name="for" autocapitalize="none" placeholder="2h, 3d, or empty for no end" />
            </label>
          </>
        )}
        <Alert error={error} />
        <p class="actions">
          <button type="button" class="action" disabled={isSending} onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button type="submit" class="action confirm" aria-disabled={isSending || !isReady}>
            {isSending ? 'Sending…' : label}
          </button>
        </p>
      </form>
    </dialog>
  );
}

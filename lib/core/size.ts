// DynamoDB refuses a state over 400 KB, and a holder must always be able to record its outcome.
import { clip } from '../basics/error-text';
import type { Draft, JobEvent } from './events';
import type { Outcome } from './outcome';
import type { JobState } from './state';

/** As JSON, which is a little larger than DynamoDB's own count. */
export const MAX_STATE_BYTES = 350 * 1024;
/** New work is refused sooner, which leaves room for a run's checkpoint and outcome. */
const MAX_BYTES_FOR_NEW_WORK = 290 * 1024;

const eachOutcome =
  (edit: (outcome: Outcome) => Partial<Outcome>) =>
  (state: JobState): void => {
    // The log line keeps the outcome whole.
    state.outbox = state.outbox.map((outcome) => ({ ...outcome, ...edit(outcome) }));
  };

/** Each gives up more detail than the last. None drops a tick, its input or how it ended. */
const CUTS: ((state: JobState) => void)[] = [
  eachOutcome(({ note, after, pending, command }) => ({
    command: command && { ...command, output: undefined },
    note: note && clip(note, 60),
    after: after?.slice(0, 1),
    pending: pending?.slice(0, 1),
  })),
  ({ waiting }) => {
    for (const tick of waiting) tick.after &&= tick.after.slice(0, 1);
  },
  eachOutcome(() => ({ note: undefined, after: undefined, holder: undefined, waitedFor: undefined })),
  ({ waiting }) => {
    for (const tick of waiting) Object.assign(tick, { after: undefined, waitedFor: undefined });
  },
];

/** Returns the state as JSON, once it fits. */
export function fitState({ state, settings }: Draft, { type }: JobEvent): string {
  const addsWork = type === 'request' || type === 'tick';
  const maxBytes = addsWork ? MAX_BYTES_FOR_NEW_WORK : MAX_STATE_BYTES;
  let json = JSON.stringify(state);
  for (const cut of CUTS) {
    if (Buffer.byteLength(json) <= maxBytes) return json;
    cut(state);
    json = JSON.stringify(state);
  }
  if (!addsWork || Buffer.byteLength(json) <= maxBytes) return json;
  throw new Error(
    `Job '${settings.name}' has no room for more work until some has run. To drop what is waiting, use \`onetick cancel --waiting\`.`,
  );
}

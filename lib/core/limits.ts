import { clip } from '../basics/error-text';
import { messageOf } from '../basics/errors';
import { toJson } from '../basics/json';
import { redact } from '../basics/redact';
import { MINUTE, SECOND } from '../basics/time';
import { NonRetryableError } from '../job/errors';

// These keep a state small. size.ts bounds the whole.

/** With this many outcomes not yet copied to history, no tick is admitted and no run starts. */
export const MAX_OUTBOX = 50;
/** Nor does a run start while they are this large, as they may be with inputs and results. */
export const MAX_OUTBOX_BYTES = 80 * 1024;
export const MAX_RESULT_BYTES = 4096;
/** Manual and backfill runs waiting at once. They have their own room, so they crowd out no tick. */
export const MAX_REQUESTED = 50;
/** An operator has this much more room, for when a pause holds the application's runs back. */
export const OPERATOR_ROOM = 5;
/** Far more than an hour's `settle` of a minutely job. */
export const MAX_SETTLING = 200;
const MAX_CHECKPOINT_BYTES = 32 * 1024;
/** For error messages and pause reasons in the state. The log has the full error. */
export const MAX_TEXT_LENGTH = 400;

/** Masked before it is cut short, since half a credential cannot be recognised. */
export function storedText<Text extends string | undefined>(text: Text, maxLength = MAX_TEXT_LENGTH): Text {
  return (text && clip(redact(text.slice(0, 20 * maxLength)), maxLength)) as Text;
}

/** A tick dated further ahead of the store's clock would poison the window. */
export const MAX_AHEAD_MS = 30 * SECOND;
/** Scheduler delivers within this long of the due time, plus any jitter. */
export const DELIVERY_MS = MINUTE;

/** A host whose clock is this far ahead of the store's still takes the tick that it was started for. */
export const EARLY_MS = 15 * SECOND;

export function progressJson(job: string, progress: unknown, noun = 'checkpoint'): string {
  try {
    return toJson(progress, MAX_CHECKPOINT_BYTES);
  } catch (cause) {
    throw new NonRetryableError(
      `The ${noun} of job '${job}' cannot be stored, as ${messageOf(cause)}. Use only plain objects, arrays, ` +
        'strings, finite numbers, booleans and null. Store large data elsewhere, and save a cursor or its key.',
    );
  }
}

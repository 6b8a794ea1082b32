import { InputError, messageOf } from '../basics/errors';
import { toJson } from '../basics/json';

/** Fifty requested runs must fit in the job's item, and the job's own input in Lambda's variables. */
export const MAX_INPUT_BYTES = 2048;

export function inputJson(input: unknown): string | undefined {
  try {
    return input === undefined ? undefined : toJson(input, MAX_INPUT_BYTES);
  } catch (cause) {
    throw new InputError(
      `${messageOf(cause)}. Give plain JSON. Keep large data elsewhere, and give its key.`,
      { cause },
    );
  }
}

/** A run with input does not move the window, so the next regular run gets the same time. */
export function inputRefusal(job: string, does: string, remedy = 'make this work a job of its own'): string {
  return `Job '${job}' ${does}, so a run with input would process rows that the next regular run processes again. Run it without input, or ${remedy}.`;
}

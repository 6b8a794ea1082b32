import { InputError, messageOf } from '../basics/errors';
import { toJson } from '../basics/json';

/** Fifty requested runs must fit in the job's state, and the job's own input in Lambda's variables. */
export const MAX_INPUT_BYTES = 2048;

export function inputJson(input: unknown): string | undefined {
  let json: string | undefined;
  try {
    json = input === undefined ? undefined : toJson(input, MAX_INPUT_BYTES);
  } catch (cause) {
    throw new InputError(
      `${messageOf(cause)}. Give plain JSON. Keep large data elsewhere, and give its key.`,
      { cause },
    );
  }
  refuseRounded(json ?? '');
  return json;
}

/** A whole number past 2^53 may have been rounded already, and an id that is rounded is someone else's. */
export function refuseRounded(json: string): void {
  const digitsOf = (number: string): string => number.replace(/e.*|\D/gi, '').replace(/^0+|0+$/g, '');
  for (const [token] of json.matchAll(/"(?:[^"\\]|\\.)*"|-?\d[\d.e+-]*/gi)) {
    if (token.startsWith('"')) continue;
    const value = Number(token);
    const isExact = /^-?\d+$/.test(token)
      ? Number.isSafeInteger(value)
      : digitsOf(token) === digitsOf(String(value));
    if (!isExact)
      throw new InputError(
        `JavaScript cannot keep the number ${token} apart from its neighbours. Give it as a string.`,
      );
  }
}

/** A run with input does not move the window, so the next regular run gets the same time. */
export function inputRefusal(job: string, does: string, remedy = 'make this work a job of its own'): string {
  return `Job '${job}' ${does}, so a run with input would process rows that the next regular run processes again. Run it without input, or ${remedy}.`;
}

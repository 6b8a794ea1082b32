import { InputError, messageOf } from '../basics/errors';
import { readInput } from '../basics/input';
import { refuseRounded } from '../job/input';

/** The value of `--input`. */
export function readJsonInput(job: string, text: string | undefined): unknown {
  return readInput(`Job '${job}': --input`, text, () => {
    if (text === undefined) return undefined;
    let value: unknown;
    try {
      value = JSON.parse(text.trim());
    } catch (error) {
      throw new InputError(
        `it is not JSON (${messageOf(error)}). Quote it for your shell, as in --input '{"tenant":42}'.`,
      );
    }
    refuseRounded(text);
    return value;
  });
}

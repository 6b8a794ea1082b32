import { InputError, messageOf } from '../basics/errors';
import { readInput } from '../basics/input';
import { refuseRounded } from '../job/input';

/** The value of `--input` or `--item`. */
export function readJsonInput(job: string, text: string | undefined, flag = '--input'): unknown {
  return readInput(`Job '${job}': ${flag}`, text, () => {
    if (text === undefined) return undefined;
    let value: unknown;
    try {
      value = JSON.parse(text.trim());
    } catch (error) {
      throw new InputError(
        `it is not JSON (${messageOf(error)}). Quote it for your shell, as in ${flag} '{"tenant":42}'.`,
      );
    }
    refuseRounded(text);
    return value;
  });
}

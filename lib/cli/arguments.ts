// Reads the values of flags. Each refusal names the flag.

import { InputError, messageOf } from '../basics/errors';
import { readInput } from '../basics/input';
import { parseTypedDuration, within } from '../basics/time';
import type { KeysOrGroup } from '../client/options';
import { refuseRounded } from '../job/input';

export function readCount(flag: string, value: string, min: number, max: number): number {
  return readInput(flag, value, () => {
    if (/^\s*\d+\s*$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
    throw new InputError(`give a whole number from ${min} to ${max}.`);
  });
}

export function readDuration(
  flag: string,
  value: string | undefined,
  minMs: number,
  maxMs: number,
): number | undefined {
  if (value === undefined) return undefined;
  return readInput(flag, value, () => within(parseTypedDuration(value), minMs, maxMs));
}

export function splitPair(pair: string): [string, string] {
  const [key = '', ...value] = pair.split('=');
  if (value.length === 0) throw new InputError('write it as KEY=VALUE.');
  return [key.trim(), value.join('=')];
}

export function requireKeysOrGroup({ key, group }: { key?: string[]; group?: string }): KeysOrGroup {
  if ((key === undefined) === (group === undefined)) throw new InputError('Give either --key or --group.');
  return key ? { keys: [...new Set(key)] } : { group: group as string };
}

/** For an option that people may take to be one that can be repeated. */
export function oneGroup(group: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InputError('Give one --group. For several, run the command for each.');
  return group;
}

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

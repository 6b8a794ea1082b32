// Times are shown in UTC, as ticks and commands are, or in the viewer's own zone. The choice stays in this browser.
import { attempt } from '../../basics/errors';
import { MINUTE } from '../../basics/time';

const STORAGE_KEY = 'onetick:zone';
let isLocal = attempt(() => localStorage.getItem(STORAGE_KEY)) === 'local';

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const zoneName = (): string => (isLocal ? OWN_ZONE : 'UTC');

export function switchZone(): void {
  isLocal = !isLocal;
  attempt(() => localStorage.setItem(STORAGE_KEY, isLocal ? 'local' : 'UTC'));
}

export function offsetMsAt(time: number): number {
  return isLocal ? -new Date(time).getTimezoneOffset() * MINUTE : 0;
}

export function clockOf(time: string | number): string {
  const ms = new Date(time).getTime();
  return new Date(ms + offsetMsAt(ms)).toUTCString().replace(/^\w+, 0?(\d+ \w+) \d+ (\S+) GMT$/, '$1 $2');
}

import { attempt } from './errors';

/** For a secret that is one line. The console saves it as a key and a value, unless told otherwise. */
export function onlyValueOf(secret: string): string {
  const parsed: unknown = attempt(() => JSON.parse(secret));
  const values = typeof parsed === 'object' ? Object.values({ ...parsed }) : [];
  return (values.length === 1 ? String(values[0]) : secret).trim();
}

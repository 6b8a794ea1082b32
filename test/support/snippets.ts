import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './project';

/** These are only in test/libraries, so the slow tests check the snippets that use them. */
export const NEEDS_LIBRARY =
  /from '(drizzle-orm|kysely|@prisma\/client|@sentry\/node|@opentelemetry\/api|\.\/login)'/;

export function snippetsOf(page: string) {
  return [...readFileSync(join(ROOT, page), 'utf8').matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => code);
}

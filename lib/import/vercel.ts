// Turns the crons of a vercel.json into jobs. Vercel sends a GET in UTC, with CRON_SECRET as the bearer token.
import picomatch from 'picomatch';
import { InputError } from '../basics/errors';
import { blameInput, quote, readInput, readingAt } from '../basics/input';
import { clamp, SECOND } from '../basics/time';
import { parseUrl } from '../executors/http/request';
import { LAMBDA_TIMEOUT_LIMIT_MS } from '../job/timeouts';
import { holdsCredential } from './credentials';
import { detailOfUrl, nameJobs, wordsOfUrl } from './names';
import { type ImportPlan, REQUEST_NOTES } from './plan';
import { whyRefused } from './refusals';
import { exactDuration } from './tasks';

const BEARER = { secret: 'cron/CRON_SECRET', holds: `the value of the app's CRON_SECRET` };

const EXTENSIONS = ['ts', 'js', 'mjs', 'tsx', 'jsx', 'py', 'go', 'rb'];

/** Gives the text of a file of the project, if it has one. */
type ReadFile = (path: string) => string | undefined;

export function importVercel(
  text: string,
  origin: string | undefined,
  readFile: ReadFile = () => undefined,
): ImportPlan {
  const { crons, functions } = Object(
    readingAt('it is not plain JSON', () => blameInput(() => JSON.parse(text))),
  );
  if (!Array.isArray(crons) || crons.length === 0)
    throw new InputError('it has no "crons" list. Is this a vercel.json?');
  if (origin === undefined)
    throw new InputError(
      `Where is the app? The file has only paths. Pass its address, as in --url https://example.com.`,
    );
  const base = readInput('--url', origin, readOrigin);
  const read = crons.map((cron, index) => {
    const [path = '', schedule = ''] = [Object(cron).path, Object(cron).schedule].map((each) =>
      String(each ?? '')
        .trim()
        .replace(/\s+/g, ' '),
    );
    return { source: `crons[${index}]`, path, schedule, reason: whyLeft(path, schedule) };
  });
  const converted = read.filter(({ reason }) => !reason);
  const names = nameJobs(
    converted.map(({ path, schedule }) => ({
      words: wordsOfUrl(base + path),
      detail: detailOfUrl(base + path),
      text: `${schedule} ${path}`,
    })),
  );
  return {
    jobs: converted.map(({ source, path, schedule }, index) => {
      const [name, { href }] = [names[index] as string, new URL(base + path)];
      const url = holdsCredential(href)
        ? { secret: `cron/${name}/url`, holds: `${base}, then the path of ${source}` }
        : href;
      const workMs = (maxDurationOf(href, Object(functions), readFile) ?? 0) * SECOND;
      const timeout =
        workMs > 0 ? exactDuration(clamp(workMs, 3 * SECOND, LAMBDA_TIMEOUT_LIMIT_MS)) : undefined;
      const maxDuration = workMs > LAMBDA_TIMEOUT_LIMIT_MS ? exactDuration(workMs) : undefined;
      // Routes check the first, and tell their crons apart by the second.
      const headers = { 'user-agent': 'vercel-cron/1.0', 'x-vercel-cron-schedule': schedule };
      return {
        source,
        options: { name, schedule, timeout, maxDuration },
        request: { url, headers, bearer: BEARER, localUrl: 'http://localhost:3000' },
      };
    }),
    left: read.flatMap(({ source, reason }) => (reason ? { source, reason } : [])),
    emails: [],
    notes: [
      'After the deploy, take these crons out of vercel.json, or each will run twice.',
      `A route's maxDuration is now its timeout, up to 15m. If yours is set in Vercel's dashboard, add it.`,
      ...REQUEST_NOTES,
    ],
  };
}

function readOrigin(text: string): string {
  const url = parseUrl(text.includes('://') ? text : `https://${text.trim()}`);
  if (!url || url.href !== `${url.origin}/`)
    throw new InputError('give only the origin, such as https://example.com.');
  return url.origin;
}

function whyLeft(path: string, schedule: string): string | undefined {
  if (!path.startsWith('/')) return 'its path must start with /';
  if (schedule.split(/\s+/).length !== 5) return `schedule ${quote(schedule)}: Vercel takes five fields`;
  return whyRefused(schedule, 'UTC');
}

/** How long Vercel lets a route work, in seconds. The route's own file goes before `functions` in vercel.json, where the first pattern that fits counts. */
function maxDurationOf(url: string, functions: object, read: ReadFile): number | undefined {
  const path = new URL(url).pathname.replace(/^\/|\/$/g, '');
  const stems = [`app/${path}/route`, `pages/${path}`, `pages/${path}/index`].flatMap((stem) => [
    stem,
    `src/${stem}`,
  ]);
  const files = [...stems, path, `${path}/index`].flatMap((stem) =>
    EXTENSIONS.map((end) => `${stem}.${end}`),
  );
  const [own] = files.flatMap(
    (file) =>
      /^export const (?:maxDuration\b[^=\n]*=|config\b[^}]*\bmaxDuration:)\s*([\d_]+)\s*[;,}\n]/m.exec(
        read(file) ?? '',
      )?.[1] ?? [],
  );
  if (own) return Number(own.replaceAll('_', ''));
  const [, config] =
    Object.entries(functions).find(([pattern]) => files.some((file) => matcherOf(pattern)(file))) ?? [];
  return Number(Object(config).maxDuration) || undefined;
}

/** In Next.js, `(group)` is no part of the path, and `[name]` stands for any. */
function matcherOf(pattern: string): (file: string) => boolean {
  const glob = pattern
    .replace(/\([\w-]+\)\//g, '')
    .replace(/\[+\.\.\.\w+\]+/g, '**')
    .replace(/\[\w+\]/g, '*');
  return picomatch(glob || '/');
}

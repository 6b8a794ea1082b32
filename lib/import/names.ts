import { hash } from 'node:crypto';
import { holdsCredential, looksRandom } from './credentials';
import { programOf, type SimpleCommand } from './shell';
import { isWrapper, textOf } from './tasks';

/** Interpreters and task runners. A job is named after what they run. */
const RUNNERS =
  /^((ba|z|da)?sh|(php|python|ruby|perl)[\d.]*(-cli|-cgi)?|node|bun|deno|tsx?|ts-node|np[mx]|pnpm|yarn|java|Rscript|go|make|bundle|exec|run|run-parts|artisan|manage|django-admin|flask|rake|rails|runner|console|yii|spark|cake|occ|magento|wp|drush|poetry|pipenv|uv|conda|git|aws)$/;
/** Programs that prepare for the real task, or handle its output. */
const HELPERS =
  /^(cd|set|export|source|\.|:|\[|test|true|false|exit|echo|printf|date|sleep|mkdir|touch|umask|ulimit|trap|awk|[efz]?grep|sed|tee|cat|cut|head|tail|sort|tr|wc|xargs|logger|gzip|mailx?|which|pgrep|pidof|ts|expr)$/;
/** Names that say little. The script's folder is added to them. */
const COMMON =
  /^(cron|crontab|index|main|app|job|task|script|run|start|cli|worker|daily|hourly|weekly|monthly)$/;
const FOLDERS =
  /^(\.*|~|\$.*|s?bin|usr|local|opt|srv|var|www|html|public|home|root|src|dist|build|current|scripts?|crons?|jobs|tasks)$/;
/** A job is named after such a tool and its first path. */
const FILE_TOOLS = /^(find|rm|cp|mv|rsync|tar|chmod|chown)$/;

export interface Naming {
  words: string[];
  /** Tells it from other jobs with those words. */
  detail?: string;
}

/**
 * Gives each job a name of its own. Jobs that would share one all get a suffix from their own text, not from their
 * place, so a line that is added later cannot take another's name.
 */
export function nameJobs(jobs: (Naming & { text: string })[], taken: string[] = []): string[] {
  const bases = jobs.map(
    ({ words }) =>
      words
        .join('-')
        .toLowerCase()
        .replace(/[^a-z\d]+/g, '-')
        .slice(0, 40)
        .replace(/^-|-$/g, '') || 'job',
  );
  const names = new Set(taken.map((name) => name.toLowerCase()));
  return bases.map((base, index) => {
    const isShared = names.has(base) || bases.indexOf(base) !== bases.lastIndexOf(base);
    const { text = '', detail } = jobs[index] ?? {};
    const suffix = hash('sha256', text).slice(0, 4);
    const isTelling =
      detail && jobs.every((other, at) => at === index || bases[at] !== base || other.detail !== detail);
    let name = isShared ? `${base}-${isTelling ? detail : suffix}` : base;
    for (let count = 2; names.has(name); count++) name = `${base}-${suffix}-${count}`;
    names.add(name);
    return name;
  });
}

/** The end of its path, or else its host. */
export function wordsOfUrl(text: string): string[] {
  const { pathname, hostname } = new URL(text);
  const segments = pathname
    .replace(/\.(php|aspx?|jsp|cgi|html?|json|txt|xml)$/, '')
    .split(/[/.]/)
    .filter((each) => each && !looksRandom(each));
  const telling = segments.filter((each) => !/^(api|v\d+|crons?|jobs?|tasks?|internal|trpc)$/i.test(each));
  return telling.length > 0
    ? telling.slice(-2)
    : [hostname.replace(/^www\./, '').split('.')[0] ?? '', ...segments.slice(-1)];
}

/** Names a line after its script, its task or its route. Any other argument may be a credential. */
export function namingOfTasks(tasks: SimpleCommand[]): Naming {
  const all = tasks.filter((task) => task.words.length > 0 && !isWrapper(task));
  const task =
    all.find((each) => !HELPERS.test(programOf(each))) ?? all.findLast((each) => programOf(each) !== 'cd');
  const words = task?.words.map(textOf) ?? [];
  const [url] = words.flatMap(
    (word) => /^https?:\/\/[^\s?$`]+/.exec(word.replace(/^\$\{?\w+\}?(?=\/)/, 'https://app'))?.[0] ?? [],
  );
  if (/^(curl|wget)$/.test(programOf(task)) && url && URL.canParse(url)) return { words: wordsOfUrl(url) };

  const stemOf = (path: string): string => path.replace(/\/+$/, '').replace(/.*\/|\.(\w{1,3}|phar)$/g, '');
  const plain = words.filter(
    (word, index) =>
      /^[\w./~$:{][\w./~$:{}-]*$/.test(word) &&
      !/^\d+$/.test(word) &&
      !/^(-e|--env|--environment)$/.test(words[index - 1] ?? ''),
  );
  const at = plain.findIndex((word) => !RUNNERS.test(stemOf(word)) || /\brun\.\w+$/.test(word));
  const [path = plain.at(-1) ?? 'command', next] = at < 0 ? [] : plain.slice(at);
  const name = looksRandom(stemOf(path)) ? 'command' : stemOf(path);
  const cd = all.find((each) => programOf(each) === 'cd')?.words[1];
  const folderIn = (...paths: (string | undefined)[]): string[] =>
    paths
      .flatMap((each) => each?.split('/') ?? [])
      .filter((part) => !FOLDERS.test(part) && !looksRandom(part))
      .slice(-1);
  if (FILE_TOOLS.test(name) || HELPERS.test(name)) {
    const target = [...words.slice(1), ...(task?.redirects ?? [])].find((word) =>
      /^(>+\s*)?\/(?!dev\/)/.test(word),
    );
    return { words: [name, ...folderIn(target?.replace(/^>+\s*|\.\w+$|\/[^/]*[*$].*/g, ''))] };
  }
  const folder = COMMON.test(name) ? folderIn(cd && textOf(cd), path.replace(/[^/]*$/, '')) : [];
  return { words: [...folder, name], detail: /^[a-z][a-z-]{1,15}$/.test(next ?? '') ? next : undefined };
}

/** A plain word of its query, such as `daily` in `?type=daily`. */
export function detailOfUrl(text: string): string | undefined {
  return holdsCredential(text) ? undefined : /=([a-z]{2,16})(&|$)/.exec(new URL(text).search)?.[1];
}

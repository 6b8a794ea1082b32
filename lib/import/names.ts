import { createHash } from 'node:crypto';
import { looksRandom } from './credentials';

/** They say nothing of what a job is for. */
const FILLERS =
  /^(if|then|env|nice|ionice|sudo|chronic|flock|timeout|exec|run|(ba|z)?sh|(php|python|ruby|perl)[\d.]*|node|np[mx]|bundle|artisan|manage|rake|rails|runner|console|\d+[smhd]?)$/;

/**
 * Gives each job a name of its own. Jobs that would share one all get a suffix from their own text, not from their
 * place, so a line that is added later cannot take another's name.
 */
export function nameJobs(jobs: { words: string[]; text: string }[], taken: string[] = []): string[] {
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
    const suffix = createHash('sha256')
      .update(jobs[index]?.text ?? '')
      .digest('hex')
      .slice(0, 4);
    let name = isShared ? `${base}-${suffix}` : base;
    for (let count = 2; names.has(name); count++) name = `${base}-${suffix}-${count}`;
    names.add(name);
    return name;
  });
}

/** The end of its path, or else its host. */
export function wordsOfUrl(text: string): string[] {
  const { pathname, hostname } = new URL(text);
  const segments = pathname
    .replace(/\.\w+$/, '')
    .split('/')
    .filter((each) => each && !looksRandom(each));
  const telling = segments.filter((each) => !/^(api|v\d+|crons?|jobs?|tasks?|internal)$/i.test(each));
  return telling.length > 0
    ? telling.slice(-2)
    : [hostname.replace(/^www\./, '').split('.')[0] ?? '', ...segments.slice(-1)];
}

/** The program's name, or a subcommand if the program is only an interpreter. Any other argument may be a credential. */
export function wordsOfCommand(text: string): string[] {
  const parts = text
    .split(/&&|\|\||[;|]/)
    .map((part) => part.replace(/\d?[<>].*|sudo -u \S+|flock( -\S+( \d+)?)* \S+/g, '').trim());
  for (const part of parts.filter((each) => !/^(cd|test|sleep|echo|if|\[|\.|source|export)\s/.test(each))) {
    const name = part
      .split(/\s+/)
      .filter((word) => /^['"]?[\w./~$:{][\w./~$:{}-]*['"]?$/.test(word))
      .map((word) => word.replace(/['"]/g, '').replace(/.*\/|\.\w+$/g, ''))
      .find((each) => each && !FILLERS.test(each));
    const [url = ''] = /https?:\/\/[^\s'"?$`]+/.exec(part) ?? [];
    if (/^(curl|wget)$/.test(name ?? '') && URL.canParse(url)) return wordsOfUrl(url);
    if (name && !looksRandom(name)) return [name];
  }
  return ['command'];
}

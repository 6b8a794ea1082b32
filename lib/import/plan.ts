// What an import finds. It holds no credential, only the names of the secrets that are to hold them.
import type { JobOptions } from '../job/options';
import { looksRandom } from './credentials';

export interface SecretRef {
  /** Its name in Secrets Manager. */
  secret: string;
  /** Where in the file its value is. */
  holds: string;
}

export type Part = string | SecretRef;

export interface Request {
  url: Part;
  method?: string;
  headers?: Record<string, Part>;
  body?: Part;
  bearer?: SecretRef;
  localUrl?: string;
}

export interface ImportedJob {
  /** Such as `line 12`. */
  source: string;
  options: JobOptions;
  /** With none, it is a command. */
  request?: Request;
}

export interface ImportPlan {
  jobs: ImportedJob[];
  /** What stays as it was, and why. */
  left: { source: string; reason: string }[];
  emails: string[];
  notes: string[];
  crontab?: string;
}

/** Gives each job a name of its own. */
export class Namer {
  private readonly taken = new Set<string>();

  name(words: string[]): string {
    const base =
      words
        .join('-')
        .toLowerCase()
        .replace(/[^a-z\d]+/g, '-')
        .slice(0, 40)
        .replace(/^-|-$/g, '') || 'job';
    let name = base;
    for (let count = 2; this.taken.has(name); count++) name = `${base}-${count}`;
    this.taken.add(name);
    return name;
  }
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

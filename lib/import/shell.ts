// As much of the shell's grammar as tells a plain command from any other, which is left to the shell.

export interface Word {
  /** As it is written. */
  raw: string;
  /** `undefined` if only the host could tell. */
  value?: string;
  /** The crontab's variables that it has. */
  variables: string[];
}

export interface SimpleCommand {
  words: Word[];
  /** As they are written, at its end. */
  redirects: string[];
}

const SUBSTITUTION = /\$\([^()]*\)|`[^`]*`/.source;
const PIECE = new RegExp(
  `'[^']*'|"(?:${SUBSTITUTION}|\\\\.|[^"\\\\])*"|${SUBSTITUTION}|\\\\.|[^\\s'"\`\\\\;&|<>()]`,
  'gs',
);
const WORD = `(?:${PIECE.source})+`;
const TOKEN = new RegExp(`[ \\t]*(?:(#.*)|((?:\\d|&)?>>?&?[ \\t]*${WORD})|(${WORD}))`, 'ys');

/** `undefined` for a list, a pipeline or anything else that is more than words and redirects of its output. */
export function parseSimple(text: string, variables: ReadonlyMap<string, string>): SimpleCommand | undefined {
  const command: SimpleCommand = { words: [], redirects: [] };
  const source = text.trim();
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < source.length; ) {
    const [whole, comment, redirect, raw] = TOKEN.exec(source) ?? [];
    if (whole === undefined || (raw && command.redirects.length > 0)) return undefined;
    if (comment) break;
    if (redirect) command.redirects.push(redirect);
    if (raw) command.words.push(wordOf(raw, variables));
  }
  return command.words.length > 0 ? command : undefined;
}

/** The commands of a list or a pipeline, as text. */
export function partsOf(text: string): string[] {
  return text.match(new RegExp(`(?:${PIECE.source}|\\s|[<>]&?|&>)+`, 'gs')) ?? [];
}

function wordOf(raw: string, known: ReadonlyMap<string, string>): Word {
  const variables: string[] = [];
  let isKnown = !raw.startsWith('~');
  const expand = (text: string, escapes: RegExp, isQuoted: boolean): string =>
    text.replace(
      /\\(.)|\$\{(\w+)\}|\$(\w+)|[$`]/gs,
      (whole, escaped?: string, braced?: string, bare?: string) => {
        if (escaped !== undefined) return escapes.test(escaped) ? escaped : whole;
        const name = braced ?? bare ?? '';
        const value = known.get(name);
        if (name) variables.push(name);
        if (value === undefined || (!isQuoted && /\s/.test(value))) isKnown = false;
        return value ?? whole;
      },
    );
  // Cron takes the backslash off a % before the shell sees it.
  const value = raw
    .replaceAll('\\%', '%')
    .replace(
      /'([^']*)'|"((?:\\.|[^"\\])*)"|((?:\\.|[^'"\\])+)/gs,
      (_, single?: string, double?: string, bare = '') =>
        single ?? (double === undefined ? expand(bare, /./s, false) : expand(double, /["$`\\]/, true)),
    );
  return { raw, value: isKnown ? value : undefined, variables };
}

export function quoteForShell(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** A redirect that a host which runs nothing may carry out too. One that truncates a file is not. */
export function isHarmless(redirect: string): boolean {
  return (
    /^\d?>&[12]$/.test(redirect) || (/^\d?(>>|>\s*\/dev\/null$)/.test(redirect) && !/\$\(|`/.test(redirect))
  );
}

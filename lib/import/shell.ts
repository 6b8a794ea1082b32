// What an import must know of a line of shell.
import type { Command, Word as ParsedWord, SyntaxNode, WordPart } from 'unbash';
import { forEachChild, parse } from 'unbash';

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
  /** As they are written. */
  redirects: string[];
}

export interface Shell {
  isValid: boolean;
  /** Without its comment. BusyBox's crond ends a line at a `#`, even within quotes. */
  code: string;
  /** In order, but for those within `$(…)`. */
  commands: SimpleCommand[];
  /** If it is one program, with only words and redirects of its output. */
  simple?: SimpleCommand;
  /** What its exit code comes from: the last program of each part of its final `a && b`. */
  ending: SimpleCommand[];
  /** It does not wait for all that it starts. */
  hasBackground: boolean;
}

type Variables = ReadonlyMap<string, string>;

const TEST: SimpleCommand = { words: [{ raw: 'test', value: 'test', variables: [] }], redirects: [] };

export function readShell(text: string, variables: Variables): Shell {
  const script = parse(text);
  const nodes = nodesOf(script);
  const read = ({ name, args, redirects }: Command): SimpleCommand => ({
    words: [name ?? [], args].flat().map((word) => wordOf(word as ParsedWord, variables)),
    redirects: redirects.map(({ pos, end }) => text.slice(pos, end)),
  });
  const commandsIn = (node: SyntaxNode): SimpleCommand[] =>
    nodesOf(node)
      .filter((each) => each.type === 'Command' || each.type === 'TestCommand')
      .map((each) => (each.type === 'Command' ? read(each) : TEST));
  const last = script.commands.at(-1)?.command;
  const isSimple =
    script.commands.length === 1 &&
    last?.type === 'Command' &&
    last.prefix.length === 0 &&
    last.redirects.every(({ type, operator }) => type === 'Redirect' && operator.includes('>'));
  const commands = commandsIn(script);
  const end = script.commands.at(-1)?.end ?? 0;
  return {
    isValid: !script.errors?.length && commands.some(({ words }) => words.length > 0),
    code: /^[\s;]*#/.test(text.slice(end)) ? text.slice(0, end) : text.trim(),
    commands,
    simple: isSimple ? read(last) : undefined,
    ending: (last ? exitCodeSources(last) : []).flatMap((part) => commandsIn(part).slice(-1)),
    hasBackground:
      nodes.some((node) => node.type === 'Statement' && node.background) &&
      programOf(commands.at(-1)) !== 'wait',
  };
}

export const programOf = (command: Pick<SimpleCommand, 'words'> | undefined): string =>
  (command?.words[0]?.value ?? command?.words[0]?.raw ?? '').split('/').at(-1) ?? '';

/** In `a && b` either may give the exit code. With an `||`, only the last counts. */
function exitCodeSources(node: SyntaxNode): readonly SyntaxNode[] {
  if (node.type !== 'AndOr') return [node];
  return node.operators.includes('||') ? node.commands.slice(-1) : node.commands;
}

function nodesOf(node: SyntaxNode): SyntaxNode[] {
  const found = [node];
  if (node.type !== 'Command') forEachChild(node, (child) => void found.push(...nodesOf(child)));
  return found;
}

function wordOf({ text: raw, value: plain, parts }: ParsedWord, known: Variables): Word {
  const variables: string[] = [];
  const valueIn = (part: WordPart, isQuoted: boolean): (string | undefined)[] => {
    if (part.type === 'Literal' || part.type === 'SingleQuoted') return [part.value];
    if (part.type === 'DoubleQuoted') return part.parts.flatMap((inner) => valueIn(inner, true));
    // A URL's `?` matches no file, and so stays as it is.
    if (part.type === 'Glob') return [part.text];
    const [, name] = /^\$\{?(\w+)\}?$/.exec(part.text) ?? [];
    if (name) variables.push(name);
    const value = known.get(name ?? '');
    return [isQuoted || !/\s/.test(value ?? '') ? value : undefined];
  };
  const pieces = parts?.flatMap((part) => valueIn(part, false)) ?? [plain];
  const isKnown = !raw.startsWith('~') && !pieces.includes(undefined);
  // Cron takes the backslash off a % before the shell sees it.
  return { raw, value: isKnown ? pieces.join('').replaceAll('\\%', '%') : undefined, variables };
}

export function quoteForShell(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** True if every host may carry out this redirect, even one that does not take the tick. To truncate a file is not harmless. */
export function isHarmless(redirect: string): boolean {
  return (
    /^\d?>&[12]$/.test(redirect) || (/^\d?(>>|>\s*\/dev\/null$)/.test(redirect) && !/\$\(|`/.test(redirect))
  );
}

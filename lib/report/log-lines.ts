import { tickLabel } from '../core/tick';
import type { LogLine } from './journal';

/** `undefined` for anything else that a job prints. */
export function parseLine(text: string): LogLine | undefined {
  try {
    const line = JSON.parse(text);
    return line.onetick !== undefined && typeof line.message === 'string' ? line : undefined;
  } catch {
    return undefined;
  }
}

/** A line for people, followed by its stack or its command's output. */
export function renderLine(line: LogLine): string[] {
  const tags = [line.tick && tickLabel(line.tick), JSON.stringify(line.key)].filter(Boolean).join(' ');
  const label = tags && `[${tags}]`;
  if (line.event === 'output') return plainLines(label ? `${label} ${line.message}` : line.message);
  if (line.event === 'alert')
    return plainLines(`alert: ${line.message}\n${line.text}`).map((text, index) =>
      index ? `  | ${text}` : text,
    );
  // An error, or what JSON could not hold, was written as one string.
  const fields = Object.entries(
    typeof line.data === 'object' ? { ...line.data } : { data: line.data },
  ).filter(([, value]) => value !== undefined);
  const words = [label, line.message, ...fields.map(([key, value]) => `${key}=${JSON.stringify(value)}`)];
  const stack = typeof line.stack === 'string' ? line.stack.split('\n').slice(1) : [];
  const output = typeof line.output === 'string' ? plainLines(line.output) : [];
  return [
    words.filter(Boolean).join(' '),
    ...stack.map((frame) => `    ${frame.trim()}`),
    ...output.map((text) => `  | ${text}`),
  ];
}

export function plainLines(text: string): string[] {
  return text
    .trimEnd()
    .replaceAll('\t', '  ')
    .split(/\r\n?|\n/);
}

/** How Lambda begins the name of a stream in a shared log group, for a sandbox started at this time. */
export function streamPrefix(functionName: string, at: number): string {
  return `${new Date(at).toISOString().slice(0, 10).replaceAll('-', '/')}/${functionName}[$LATEST]`;
}

import { plain } from '../basics/plain';
import { redact, redactJson } from '../basics/redact';
import { formatDuration } from '../basics/time';
import type { ItemProgress } from '../client/items';

export function say(line = ''): void {
  process.stdout.write(`${plain(redact(line))}\n`);
}

export function warn(line: string): void {
  process.stderr.write(`${plain(redact(line))}\n`);
}

export function printJson(value: unknown, indent = 2): void {
  for (const line of redactJson(JSON.stringify(value, null, indent), 'result').split('\n'))
    process.stdout.write(`${plain(line)}\n`);
}

/** A program may read it, and the job's own secrets are masked in it already. */
export function printResult(value: unknown): void {
  for (const line of JSON.stringify(value, null, 2).split('\n')) process.stdout.write(`${plain(line)}\n`);
}

export function printTable(header: string[], rows: (string | number | undefined)[][]): void {
  const cells = [header, ...rows].map((row) => row.map((cell) => plain(redact(String(cell ?? '-')))));
  const widths = header.map((_, column) =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  for (const row of cells)
    say(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    );
}

/** Such as `in 5m` or `3h ago`. Both times are ISO 8601. */
export function relative(time: string, now: string): string {
  const ms = Date.parse(time) - Date.parse(now);
  const length = formatDuration(Math.max(1, Math.round(Math.abs(ms) / 1000)) * 1000);
  return ms > 0 ? `in ${length}` : `${length} ago`;
}

const BAR_WIDTH = 24;

export function describeProgress({ total, done, failed, estimatedEndAt }: ItemProgress, now: string): string {
  const parts = [
    `${done} of ${total} items`,
    failed > 0 && `${failed} failed`,
    estimatedEndAt && estimatedEndAt > now && `ends ${relative(estimatedEndAt, now)} or so`,
  ];
  return parts.filter(Boolean).join(', ');
}

/** On standard error. A terminal has it redrawn in place, and anything else gets a line when it has moved. */
export class ProgressBar {
  private shown?: string;

  show(progress: ItemProgress): void {
    this.draw(progress.done / progress.total, describeProgress(progress, new Date().toISOString()));
  }

  /** A new `stage` counts as a move. */
  draw(fraction: number, text: string, stage: string | number = ''): void {
    const { isTTY } = process.stderr;
    const bar = '#'.repeat(Math.floor(BAR_WIDTH * Math.min(1, fraction))).padEnd(BAR_WIDTH, '.');
    const line = `[${bar}] ${text}`;
    if (isTTY || bar + stage !== this.shown) process.stderr.write(isTTY ? `\r\u001b[K${line}` : `${line}\n`);
    this.shown = bar + stage;
  }

  clear(): void {
    if (process.stderr.isTTY && this.shown !== undefined) process.stderr.write('\r\u001b[K');
  }
}

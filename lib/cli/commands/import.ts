import { createReadStream, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { attempt, InputError, messageOf } from '../../basics/errors';
import { readInput, readingAt } from '../../basics/input';
import { oneOf } from '../../basics/suggest';
import { type CrontabOptions, importCrontab } from '../../import/crontab';
import { stackCode } from '../../import/stack-code';
import { importVercel } from '../../import/vercel';
import { warn } from '../output';

const MAX_BYTES = 256 * 1024;

interface ImportOptions extends CrontabOptions {
  url?: string;
  only?: string;
  json?: boolean;
}

export async function importFile(file: string, options: ImportOptions): Promise<void> {
  const only =
    options.only && readInput('--only', options.only, (value) => oneOf(value, ['stack', 'crontab']));
  const [table, region] = (['table', 'region'] as const).map((key) =>
    readInput(`--${key}`, options[key]?.trim(), readName),
  );
  const text = await readText(file);
  const system = options.system ?? (/^\/etc\/(crontab$|cron\.d\/)/.test(resolve(file)) || undefined);
  const plan = readingAt(file, () =>
    /\.json$/i.test(file) || /^\s*[{[]/.test(text)
      ? importVercel(text, options.url, (path) =>
          attempt(() => readFileSync(join(dirname(file), path), 'utf8')),
        )
      : importCrontab(text, { ...options, system, table, region }),
  );
  const { jobs, left, notes, crontab } = plan;
  const stack = stackCode(plan);
  // Not masked: the crontab must keep the credentials that its commands need.
  const print = (part: string): void => void process.stdout.write(part);
  if (options.json) return print(`${JSON.stringify({ stack, crontab, jobs, left, notes }, null, 2)}\n`);
  if (only !== 'crontab')
    print(only ? stack : `// ---- For your stack. In its constructor, \`stack\` is \`this\`. ----\n${stack}`);
  if (only !== 'stack' && crontab)
    print(
      only
        ? crontab
        : `\n# ---- The new crontab. Install it as soon as the stack is deployed. ----\n${crontab}`,
    );
  warn('');
  warn(`Converted ${jobs.length} of ${jobs.length + left.length}. Nothing was changed.`);
  for (const { source, reason } of left) warn(`Not converted, ${source}: ${reason}.`);
  for (const note of notes) warn(`Note: ${note}`);
}

function readName(value: string | undefined): string | undefined {
  if (value === undefined || /^[\w.-]+$/.test(value)) return value;
  throw new InputError(`use letters, digits, '-', '_' and '.'.`);
}

async function readText(file: string): Promise<string> {
  const bytes = await buffer(
    createReadStream(file, { fd: file === '-' ? 0 : undefined, end: MAX_BYTES }),
  ).catch((error) => {
    throw new InputError(`Cannot read ${file}: ${messageOf(error)}`);
  });
  if (bytes.length > MAX_BYTES) throw new InputError(`${file} is over 256 KB. Import it in parts.`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${file} is not UTF-8. Save it as UTF-8.`);
  }
}

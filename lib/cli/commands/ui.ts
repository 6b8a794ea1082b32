import { servePage } from '../../page/server';
import { readCount } from '../arguments';
import { connect } from '../connect';
import { onInterrupt, untilAborted } from '../exit';
import { say } from '../output';
import { operatorName, type TargetOptions } from '../target';

/** As they were given, so that a command from the page reaches the same deployment. */
function flagsOf(options: TargetOptions): string {
  const quoted = (value: string): string =>
    /^[\w.:/-]+$/.test(value) ? value : `'${value.replaceAll("'", `'\\''`)}'`;
  const flags = (['stack', 'table', 'profile', 'region', 'endpoint'] as const).flatMap((name) =>
    options[name] ? `--${name} ${quoted(options[name])}` : [],
  );
  return [...(options.dev ? ['--dev'] : []), ...flags].join(' ');
}

export async function ui(options: TargetOptions & { port: string; operate?: boolean }): Promise<void> {
  const port = readCount('--port', options.port, 0, 65_535);
  const client = await connect(options);
  // Missing credentials are better told here than in the browser.
  await client.status();
  const { signal } = onInterrupt();
  const page = await servePage(client, port, flagsOf(options), {
    name: operatorName(),
    canOperate: options.operate === true,
  });
  say(`Status page: ${page.url} (as JSON: ${page.url}/timeline.json)`);
  await untilAborted(signal);
  await page.close();
}

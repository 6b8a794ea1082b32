// The old line and the new one must start a probe with the same arguments, input and output, under either cron.
import { spawn, spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { importCrontab } from '../../lib/import/crontab';
import { tempDir, writeFiles } from '../support/project';
import { until } from '../support/wait';

const COMMANDS = [
  `probe '[\\%s]' "a  b" 'c'\\''d' $NAME "\${NAME}x" ~ >> out 2>&1`,
  'probe one %two%three \\% four',
  `probe -s 'a b' ops%It's done`,
  'probe $(echo a) `echo b` $(date +\\%Y) > out',
  'cd . && probe "it\'s" | tr a-z A-Z >> out; probe \\%',
  'NAME=inner probe # said nobody',
  `flock -n lock -c 'probe one; probe $NAME' >> out`,
  `flock lock -c "probe $NAME"`,
  'flock -n lock timeout 5 probe -c x',
  'timeout 5 probe * 2>/dev/null',
  '2>&1 probe first >> out last',
  '[ -e lock ] && probe < lock',
  `sh -c 'probe "$0" "$1"' zero one`,
  'if [ -e lock ]; then probe a; fi # a comment',
  '( probe a; probe b ) >> out',
];
const PROBE = `#!/bin/sh\n{ printf '<%s>' "$NAME" "$@"; cat; echo; } | sed "s|$PWD|~|" | tee -a calls`;
const ONETICK = `#!/bin/sh\nshift 7; if [ "$1" = -c ]; then exec sh -c "$2"; fi; shift; exec "$@"`;

/** Each line has a folder of its own. */
function prepare() {
  return COMMANDS.map((command) => {
    const old = `* * * * * ${command}`;
    const converted = importCrontab(old, { timezone: 'UTC', system: false }).crontab.trimEnd();
    expect(converted).toContain('onetick exec');
    return [old, converted].map((line) => {
      const cwd = tempDir();
      writeFiles(cwd, { 'bin/onetick': ONETICK, 'bin/probe': PROBE, out: '', lock: '', calls: '' });
      for (const name of ['onetick', 'probe']) chmodSync(join(cwd, 'bin', name), 0o755);
      return {
        cwd,
        command: line.replace(/^(\S+ ){5}/, ''),
        env: { PATH: `${cwd}/bin:/usr/bin:/bin`, NAME: 'a name', HOME: cwd },
      };
    });
  });
}

function compare(pairs, leastRun) {
  const effects = pairs.map((pair) =>
    pair.map(({ cwd }) => ['calls', 'out'].map((file) => readFileSync(join(cwd, file), 'utf8'))),
  );
  for (const [index, [old, converted]] of effects.entries()) expect(converted, COMMANDS[index]).toEqual(old);
  expect(effects.filter(([[calls]]) => calls !== '').length).toBeGreaterThanOrEqual(leastRun);
}

test(`under the rules of Debian's cron, where the first bare % starts the input`, () => {
  const pairs = prepare();
  for (const { cwd, command, env } of pairs.flat()) {
    const [script, ...input] = command.split(/(?<!\\)%/).map((part) => part.replaceAll('\\%', '%'));
    spawnSync('sh', ['-c', script], { cwd, env, input: input.join('\n') });
  }
  compare(pairs, COMMANDS.length);
});

test(`under BusyBox's crond`, async ({ onTestFinished }) => {
  const pairs = prepare();
  const spool = tempDir();
  const lines = pairs.flat().map(({ cwd, command, env }) => {
    const variables = Object.entries(env).map(([name, value]) => `${name}='${value}'`);
    // crond starts every line in its user's home. A line that it cannot parse ends at once.
    return `* * * * * cd ${cwd}; export ${variables.join(' ')}; exec </dev/null; ${command}`;
  });
  writeFiles(spool, { [userInfo().username]: `${[...lines, `* * * * * touch ${spool}/.ran`].join('\n')}\n` });
  const crond = spawn('busybox', ['crond', '-f', '-L', '/dev/null', '-c', spool]);
  onTestFinished(() => void crond.kill());
  await until(() => existsSync(join(spool, '.ran')), 90_000);
  crond.kill();
  await until(
    () =>
      spawnSync('pgrep', [
        '-f',
        pairs
          .flat()
          .map(({ cwd }) => cwd)
          .join('|'),
      ]).status === 1,
  );
  await setTimeout(500);
  // The line with a quote in its input is a syntax error there, before and after.
  compare(pairs, COMMANDS.length - 1);
});

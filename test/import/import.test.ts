import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { importCrontab } from '../../lib/import/crontab';
import { stackCode } from '../../lib/import/stack-code';
import { importVercel } from '../../lib/import/vercel';
import { cli } from '../support/cli';
import { project, ROOT, tempDir, writeFiles } from '../support/project';

const fixture = (name) => readFileSync(join(ROOT, 'test/fixtures/import', name), 'utf8');
const convert = (text, options = {}) => importCrontab(text, { timezone: 'UTC', system: false, ...options });
const jobOf = (command) => convert(`TOKEN=abc\n0 3 * * * ${command}`).jobs[0];

test('every line is converted or listed, and no credential is in the code', () => {
  const plan = convert(fixture('user.crontab'), { timezone: 'europe/berlin', system: undefined });
  expect(
    plan.jobs.map(({ options, request }) =>
      [options.name, options.timezone, request ? 'url' : 'command'].join(' '),
    ),
  ).toEqual([
    ...['send-emails', 'cleanup', 'blog-cron'].map((name) => `${name} Europe/Berlin url`),
    ...['backup', 'pg-dump', 'schedule-run', 'mail', 'tick'].map((name) => `${name} Europe/Berlin command`),
    'psql America/New_York command',
  ]);
  expect([plan.left.map(({ source }) => source), plan.emails]).toEqual([
    ['line 13', 'line 15'],
    ['ops@example.com'],
  ]);
  expect(plan.crontab).toContain('\n@reboot /usr/local/bin/start-worker\n');
  expect(JSON.stringify([stackCode(plan), plan.jobs, plan.notes])).not.toMatch(
    /s3cr3t|hunter2|Zm9v|correct-horse/,
  );
});

test.each([
  'curl -u admin:LEAK https://a.example/x',
  'curl https://admin:LEAK@a.example/x',
  'curl "https://a.example/x?k=LEAK"',
  'curl https://hc.example/5b1f2c3d-9e8a-4c7b-LEAK-1a2b3c4d5e6f',
  'curl -H "X-Anything: LEAK" https://a.example/x',
  'curl -H "Cookie: sid=LEAK" https://a.example/x',
  'curl -H "Authorization: bearer LEAK" https://a.example/x',
  'curl -d "user=a&pass=LEAK" https://a.example/x',
  `curl --json '{"apiKey":"LEAK"}' https://a.example/x`,
  'wget -qO- --header="X-Key: LEAK" https://a.example/x',
  'curl "https://a.example/x?pw=leak"',
  'curl "https://a.example/x?a=Leak4u"',
  'mysql -pLEAK shop',
  'TOKEN=LEAK ./sync',
  'sudo -u app ./sync LEAK',
])('%s keeps its credential out of the code', (command) => {
  const plan = convert(`0 3 * * * ${command}`);
  expect([plan.jobs.length, /leak/i.test(stackCode(plan))]).toEqual([1, false]);
});

test.each([
  ['curl -sSfL -XPUT https://a.example/x?day=1', { url: 'https://a.example/x?day=1', method: 'PUT' }],
  [
    'curl -d a=1 https://a.example',
    { body: 'a=1', headers: { 'content-type': 'application/x-www-form-urlencoded' } },
  ],
  ['curl https://a.example/100\\%25 # a comment', { url: 'https://a.example/100%25' }],
  [
    'curl -H "Authorization: Bearer $(cat /etc/token)" https://a.example',
    { bearer: { secret: 'cron/a/bearer' } },
  ],
  [`curl -H "Authorization: Bearer \${TOKEN}" https://a.example`, { bearer: { secret: 'cron/TOKEN' } }],
  ['wget -nv --spider https://a.example', { method: 'HEAD' }],
])('%s is a request', (command, request) => {
  expect(jobOf(command).request).toMatchObject(request);
});

test.each([
  'curl -k https://a.example',
  'curl https://a.example/$(date +\\%F)',
  'curl https://a.example/x?a=1&b=2',
  'curl https://a.example > /var/feed.xml',
  'curl https://a.example | sh',
  'curl -d @file https://a.example',
  'curl http://10.0.0.5/cron',
  'curl -m 3600 https://a.example',
  'wget https://a.example/feed.xml',
])('%s stays a command', (command) => {
  expect(jobOf(command)).not.toHaveProperty('request');
});

test.each([
  ['flock -n /tmp/A.lock x', { lock: '/tmp/a.lock' }],
  [
    '/usr/bin/flock -w 600 /tmp/a timeout 90 x',
    { lock: '/tmp/a', overlap: 'reschedule', maxDelay: '10m', maxDuration: '1m30s' },
  ],
  ['timeout 5m flock -xn /tmp/a curl https://a.example', { lock: '/tmp/a', timeout: '5m' }],
  ['flock -s /tmp/a x', {}],
  ['cd /app && flock -n /tmp/a timeout 12h x 2>&1 | gzip > f', { lock: '/tmp/a', maxDuration: '13h' }],
])('%s gives options', (command, options) => {
  const { name, schedule, ...rest } = jobOf(command).options;
  expect(rest).toEqual(options);
});

test(`no line takes another's name, in this import or in a later one`, () => {
  const namesOf = (...lines) => convert(lines.join('\n')).jobs.map(({ options }) => options.name);
  const [eu, asia, us] = ['eu', 'asia', 'us'].map((region) => `@daily /opt/sync.sh ${region}`);
  expect(namesOf(asia, eu)).not.toContain('sync');
  expect(namesOf(us, eu, asia).slice(1)).toEqual(namesOf(eu, asia));
  expect(namesOf(convert(eu).crontab, asia)).toEqual(namesOf(asia, eu).slice(0, 1));
});

test('flock stays while a line that is not converted takes the same file', () => {
  expect(convert('@reboot flock /tmp/a x\n@daily flock /tmp/a y').crontab).toContain('-- flock /tmp/a y');
});

test.each([
  `printf '[\\%s]' "a  b" 'c'\\''d' $NAME "\${NAME}x" ~ >> out 2>&1`,
  'cat%one%two \\% three',
  'echo $(echo a) `echo b` > out',
  'cd sub && echo "it\'s $PWD" | tr a-z A-Z; echo \\%',
  'NAME=inner printenv NAME # said nobody',
  `flock -n lock -c 'echo one; echo $NAME' >> out`,
  `flock lock -c 'echo one && echo two' > out`,
  `flock lock -c "echo $NAME"`,
  'timeout 5 echo * 2>/dev/null',
])('%s does the same in the new crontab', (command) => {
  const cwd = tempDir();
  const fake = `#!/bin/sh\nshift 7; if [ "$1" = -c ]; then exec sh -c "$2"; fi; shift; exec "$@"`;
  writeFiles(cwd, { 'bin/onetick': fake, 'sub/file': '' });
  // As cron does: the first bare % starts the input.
  const run = (line) => {
    const [script, ...input] = line
      .replace(/^(\S+ ){5}/, '')
      .split(/(?<!\\)%/)
      .map((part) => part.replaceAll('\\%', '%'));
    writeFiles(cwd, { out: '', lock: '' });
    const env = { PATH: `${cwd}/bin:${process.env.PATH}`, NAME: 'a name', HOME: cwd };
    return [
      execFileSync('sh', ['-c', script], { cwd, env, input: input.join('\n'), encoding: 'utf8' }),
      readFileSync(join(cwd, 'out'), 'utf8'),
    ];
  };
  const line = `0 3 * * * ${command}`;
  const converted = convert(line).crontab.trimEnd();
  expect(converted).toContain('onetick exec');
  expect(run(line).join('')).not.toBe('');
  expect(run(converted)).toEqual(run(line));
});

test(`a system's crontab keeps its users, and a doubtful one is asked about`, () => {
  const guess = (text) => convert(text, { system: undefined, table: 'T', region: 'eu-west-1' });
  expect(guess('0 3 * * * root /bin/a\n0 4 * * * deploy b').crontab).toBe(
    '0 3 * * * root onetick exec --table T --region eu-west-1 --job a -- /bin/a\n0 4 * * * deploy onetick exec --table T --region eu-west-1 --job b -- b\n',
  );
  expect(() => guess('0 4 * * * deploy /bin/b')).toThrow('Pass --system');
});

test.each(['0 22-2 * * *', '0~30 * * * *', '0 0 L * *', '*/90 * * * *', '0 0 * *'])(
  '%s is listed, not converted',
  (schedule) => {
    expect(convert(`@daily a\n${schedule} b`).left).toMatchObject([{ source: 'line 2' }]);
  },
);

test('vercel.json gives requests with its secret', () => {
  const { jobs, left } = importVercel(fixture('vercel.json'), 'https://shop.example.com/');
  expect(jobs.map(({ options }) => options.name)).toEqual([
    expect.stringMatching(/^digest-\w{4}$/),
    'sync',
    expect.stringMatching(/^digest-\w{4}$/),
  ]);
  expect(jobs[1].request).toMatchObject({
    url: 'https://shop.example.com/api/cron/sync?scope=all',
    bearer: { secret: 'cron/CRON_SECRET' },
  });
  expect(left).toMatchObject([{ source: 'crons[3]' }]);
  expect(() => importVercel(fixture('vercel.json'), undefined)).toThrow('--url');
});

test('a .json file that starts with a comment is not taken for a crontab', async () => {
  const cwd = project({ 'vercel.json': `// crons\n${fixture('vercel.json')}` });
  expect(await cli(['import', 'vercel.json'], { cwd })).toMatchObject({
    code: 64,
    stderr: expect.stringContaining('it is not plain JSON'),
  });
});

test('the command asks for the zone, and reads a file that Windows saved as it reads a clean one', async () => {
  const clean = fixture('user.crontab');
  const run = (input, ...flags) => cli(['import', '-', ...flags], { input });
  const [asked, expected, saved] = await Promise.all([
    run(`TZ=Europe/Berlin\n${clean}`),
    run(clean, '--timezone', 'UTC'),
    run(`\ufeff${clean.trimEnd().replaceAll('\n', '\r\n')}`, '--timezone', 'UTC'),
  ]);
  expect(asked).toMatchObject({ code: 64, stderr: expect.stringContaining('Which time zone') });
  expect(expected.stdout).toContain('\nCRON_SECRET=s3cr3t-Value-0042\n');
  expect(saved).toEqual(expected);
});

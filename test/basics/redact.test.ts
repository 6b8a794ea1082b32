import { execSync } from 'node:child_process';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { detailError, summariseError } from '../../lib/basics/error-text';
import { redact, redactJson, rememberEnvironment, rememberSecret } from '../../lib/basics/redact';
import { seal, unseal } from '../../lib/executors/seal';
import { logText } from '../../lib/report/serialise';

test.each([
  [
    'pg_dump postgres://app:hunter2@db.internal:5432/shop',
    'pg_dump postgres://app:***@db.internal:5432/shop',
  ],
  ['postgres://app:p@ss/w#rd@db/shop', 'postgres://app:***@db/shop'],
  ['redis://:hunter2@cache:6379', 'redis://:***@cache:6379'],
  ['https://0123456789abcdef0123@git.example.com/a', 'https://***@git.example.com/a'],
  [
    'GET https://a.example/v1?api_key=abc&page=2&key=xyz',
    'GET https://a.example/v1?api_key=***&page=2&key=***',
  ],
  ['?X-Amz-Signature=ab12&X-Amz-Security-Token=Fw%2F', '?X-Amz-Signature=***&X-Amz-Security-Token=***'],
  ['PGPASSWORD=hunter2 psql -h db', 'PGPASSWORD=*** psql -h db'],
  ['Server=db;Password=hunter2;Database=shop', 'Server=db;Password=***;Database=shop'],
  ['mysqldump -h db -phunter2 shop', 'mysqldump -h db -p*** shop'],
  ['curl -u app:hunter2 --token abc https://a', 'curl -u app:*** --token *** https://a'],
  [
    `curl -H 'Authorization: Bearer abc' -H "X-Api-Key: k-1"`,
    `curl -H 'Authorization: Bearer ***' -H "X-Api-Key: ***"`,
  ],
  ['Cookie: sid=1; theme=dark\r\nHost: a', 'Cookie: ***\r\nHost: a'],
  [inspect({ host: 'db', password: "it's" }), `{ host: 'db', password: "***" }`],
  [inspect({ 'x-api-key': ['X-Api-Key', 'k'] }), `{ 'x-api-key': [ '***', '***' ] }`],
  ['401 {"client_secret":"abc","error":"no"}', '401 {"client_secret":"***","error":"no"}'],
  [inspect(['--password', 'hunter2', '-v']), `[ '--password', '***', '-v' ]`],
  [`ALTER USER a PASSWORD 'hunter2'`, `ALTER USER a PASSWORD '***'`],
  ['sshpass -p hunter2 ssh a <password>x</password>', 'sshpass -p *** ssh a <password>***</password>'],
  [inspect({ user: 'a', pass: 'b' }), `{ user: 'a', pass: '***' }`],
  ['sent Bearer abc123def456', 'sent Bearer ***'],
  [`no such key ${['sk', 'live', '0123456789ab'].join('_')}`, 'no such key ***'],
])('%s is masked', (text, expected) => {
  expect([redact(text), redact(expected)]).toEqual([expected, expected]);
});

test.each([
  'password authentication failed for user "app"',
  'Unexpected token: }',
  'https://api.example.com:8443/users?email=ann@example.com',
  'ssh://git@example.com/a.git',
  'refresh-token: paused since 2027-01-01T00:00:00Z',
  `Job 'reset-password': input is too large`,
  'clean-cookies: 5 of 10 items',
  'nextToken=abc idempotencyKey=prod/job/1 key: acme bypass=1',
  'arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop-db-Ab12Cd',
  'Basic Authentication is required',
  `{ pass: 12, credentials: 'include' }`,
])('%s is left alone', (text) => {
  expect(redact(text)).toBe(text);
});

test('JSON stays JSON, with its numbers to the letter', () => {
  const json = '{"n":12345678901234567890,"credentials":{"user":"a","keys":["b"]},"after":"c","tokens":5}';
  expect(redactJson(json)).toBe(json.replace('"a"', '"***"').replace('"b"', '"***"'));
  const word = fc.constantFrom(
    'password',
    'token=',
    '"',
    '\\',
    ': ',
    'a://b:',
    '@',
    'Cookie: a=',
    "'",
    '[',
    'x',
  );
  const text = fc.array(word).map((words) => words.join(''));
  fc.assert(
    fc.property(fc.dictionary(text, fc.oneof(text, fc.array(text))), (value) => {
      expect(Object.keys(JSON.parse(redactJson(JSON.stringify(value))))).toEqual(Object.keys(value));
    }),
    { seed: 1 },
  );
});

test('a known value is masked in every usual form, and so is the password within it', () => {
  rememberSecret('{"host":"db.example.com","password":"q/1 w\\"2e3r"}');
  rememberEnvironment({ AWS_SESSION_TOKEN: 'IQoJb3JpZ2luX2Vj', HOME: '/home/someone-else' });
  const shown = [
    'q/1 w"2e3r',
    encodeURIComponent('q/1 w"2e3r'),
    'IQoJb3JpZ2luX2Vj',
    'db.example.com',
    '/home/someone-else',
  ];
  expect(shown.map(redact)).toEqual(['***', '***', '***', ...shown.slice(3)]);
});

test.each(['', 'u:', 'user:', 'us:'])('a known value is masked in base64 after %j', (before) => {
  rememberSecret('a-long-known-value');
  expect(redact(btoa(`${before}a-long-known-value`))).toMatch(/^.{0,8}\*\*\*.{0,4}$/);
});

test(`a secret that is also a job's or a stack's name leaves the alarm's metric as it is`, () => {
  rememberSecret('{"database":"warehouse"}');
  const line = { job: 'warehouse-sync', message: 'no warehouse', _aws: { Namespace: 'onetick/warehouse' } };
  expect(JSON.parse(logText(line))).toEqual({ ...line, message: 'no ***' });
});

test('errors keep their host, status, stack and cause, and lose their credentials', async () => {
  const headers = { Authorization: 'Bearer hunter2', 'X-Odd': 'hunter2' };
  const config = { method: 'get', url: 'https://db.internal/v1?token=hunter2', headers };
  const errors = [
    await fetch('http://app:hunter2@db.internal/').catch((error) => error),
    await (async () => execSync(`false ${'x'.repeat(340)} postgres://app:hunter2@db.internal/shop`))().catch(
      (error) => error,
    ),
    Object.assign(new Error('Request failed', { cause: new Error('ECONNRESET') }), {
      config,
      response: { status: 401, config },
      toJSON: () => ({ config }),
    }),
  ];
  for (const error of errors) {
    const shown = [summariseError(error, 400), detailError(error), logText({ data: { error } })];
    expect(shown.join()).not.toContain('hunt');
    expect(shown[2]).toContain('db.internal');
  }
  expect(detailError(errors[1])).toContain('redact.test.ts');
  expect(detailError(errors[2])).toMatch(/status': 401.*Caused by: Error: ECONNRESET/s);
});

test('a secret in a checkpoint is stored by its name, and text that looks like that is not given the secret', () => {
  const json = JSON.stringify({ url: 'https://a/"0123456789ab"', forged: '{{onetick-value:KEY}}' });
  const sealed = seal(json, { KEY: '"0123456789ab"' });
  expect(sealed).not.toContain('0123');
  expect(unseal(sealed, { KEY: '"0123456789ab"' })).toBe(json);
  expect(() => unseal(sealed, {})).toThrow(/secret KEY/);
});

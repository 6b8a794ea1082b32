// The real bundles, with moto's Secrets Manager and Parameter Store.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  CreateSecretCommand,
  PutSecretValueCommand,
  SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { StringParameter } from 'aws-cdk-lib/aws-ssm';
import { expect, test } from 'vitest';
import { deploy, minutesAgo } from '../support/deployment';
import { startMoto } from '../support/moto';
import { jobFile, project } from '../support/project';
import { startProxy } from '../support/proxy';
import { synth } from '../support/synth';
import { until } from '../support/wait';

const CODE = `
  appendFileSync(process.env.GATES + '/seen', [ATLOAD, process.env.HOOK, ctx.progress?.ATLOAD].join() + '\\n');
  console.log(ATLOAD, process.env.AWS_SESSION_TOKEN);
  execSync('echo $HOOK', { stdio: 'inherit' });
  await ctx.save({ ATLOAD });
  if (existsSync(process.env.GATES + '/good.open') && ATLOAD.includes('first')) throw new Error('wrong password');
  return { ATLOAD };`;
const PRELUDE = `import { appendFileSync, existsSync } from 'node:fs'; import { execSync } from 'node:child_process'; const ATLOAD = process.env.SHOP;`;

test('secrets are granted, read, rotated and never repeated, and one that cannot be read is named', async ({
  onTestFinished,
}) => {
  const { endpoint, stop } = await startMoto();
  onTestFinished(stop);
  const proxy = await startProxy(endpoint);
  onTestFinished(() => proxy.close());
  const secrets = new SecretsManagerClient({ endpoint });
  await secrets.send(new CreateSecretCommand({ Name: 'shop', SecretString: 'zebra-first-value' }));
  await new SSMClient({ endpoint }).send(
    new PutParameterCommand({ Name: '/app/hook', Type: 'SecureString', Value: 'zebra-hook' }),
  );
  const stack = synth(
    project({
      'lambdas/a.ts': PRELUDE + jobFile('good', { settle: '0s', retries: 1 }, CODE),
      'lambdas/b.ts': jobFile('bad', { settle: '0s' }),
    }),
    (scope) => ({
      defaults: { secrets: { SHOP: Secret.fromSecretNameV2(scope, 'Shop', 'shop') } },
      overrides: {
        good: {
          secrets: {
            HOOK: StringParameter.fromSecureStringParameterAttributes(scope, 'Hook', {
              parameterName: '/app/hook',
            }),
          },
        },
        bad: { secrets: { GONE: Secret.fromSecretNameV2(scope, 'Gone', 'gone') } },
      },
    }),
  );
  const template = JSON.stringify(stack.template);
  for (const part of [
    'secretsmanager:GetSecretValue',
    'ssm:GetParameter',
    '"ONETICK_SECRET_SHOP":"shop"',
    ':parameter/app/hook',
  ])
    expect(template).toContain(part);
  expect(template).not.toContain('{{resolve:');
  expect(stack.functionOf('good').unresolved).toEqual(['SHOP', 'HOOK']);

  const aws = await deploy(stack.local, {
    envFor: (job) => ({
      AWS_ENDPOINT_URL_SECRETS_MANAGER: proxy.url,
      AWS_ENDPOINT_URL_SSM: endpoint,
      AWS_SESSION_TOKEN: 'zebra-session-token',
      ONETICK_SECRET_SHOP: 'shop',
      ...(job === 'bad'
        ? { ONETICK_SECRET_GONE: 'gone' }
        : { ONETICK_SECRET_HOOK: 'arn:aws:ssm:us-east-1:123456789012:parameter/app/hook' }),
    }),
  });
  onTestFinished(() => aws.stop());
  const run = async (job, count) => {
    // The cache is in the sandbox, which is still busy when the outcome shows.
    await aws.tick(job, minutesAgo(5 - count));
    await until(async () => (await aws.history(job)).length === count);
  };
  await run('good', 1);
  expect(proxy.calls.splice(0)).not.toEqual([]);
  await run('good', 2);
  expect(proxy.calls).toEqual([]);
  // The first attempt has the old value, and fails. Its retry has the new one, and reads back what it saved.
  await secrets.send(new PutSecretValueCommand({ SecretId: 'shop', SecretString: 'zebra-second-value' }));
  aws.open('good');
  await run('good', 3);
  expect(readFileSync(join(aws.workDir, 'seen'), 'utf8').split('\n')).toEqual([
    ...Array(3).fill('zebra-first-value,zebra-hook,'),
    'zebra-second-value,zebra-hook,zebra-first-value',
    '',
  ]);
  let throttles = 4;
  proxy.rules.add(() => throttles-- > 0 && 'throttle');
  await run('bad', 1);
  expect((await aws.history('bad'))[0].error).toMatch(
    /Job 'bad' could not read its secret GONE.*ResourceNotFound/,
  );
  expect(JSON.stringify([aws.output, await aws.history('good')])).not.toContain('zebra');
  expect(aws.output.join()).toContain('*** ***');
});

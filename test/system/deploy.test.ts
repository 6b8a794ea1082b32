// The real `cdk` command against moto. moto skips schedules and alarms, so this proves assets and wiring.

import { join } from 'node:path';
import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { LambdaClient, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import { expect, test } from 'vitest';
import { tickMessage } from '../../lib/core/messages';
import { loadApp } from '../../lib/local/app';
import { LocalCloud } from '../../lib/local/cloud';
import { cli, start } from '../support/cli';
import { startMoto } from '../support/moto';
import { ROOT, tempDir } from '../support/project';

test('cdk bootstrap, deploy and destroy work, and the CLI finds the stack', async ({ onTestFinished }) => {
  const { port, endpoint, stop } = await startMoto();
  onTestFinished(stop);

  const outdir = join(tempDir(), 'cdk.out');
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    CDK_S3_FORCE_PATH_STYLE: 'true',
    AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: `http://localhost:${port}`,
  };
  const source = ['--app', 'npx tsx test/system/moto-app.ts', '--output', outdir];
  const assembly = ['--app', outdir];
  const cdk = async (...args) => {
    const { code, stderr } = await start('npx', ['cdk', '--no-notices', ...args], {
      cwd: ROOT,
      env,
    }).done;
    expect(code, stderr).toBe(0);
  };
  const onetick = (...args) => cli([...args, '--stack', 'OnetickExample'], { env });

  await cdk(...source, 'bootstrap');
  await cdk(...assembly, 'deploy', '--require-approval', 'never');
  const { TableNames } = await new DynamoDBClient({ endpoint }).send(new ListTablesCommand());
  source.push('--context', `table=${TableNames.find((name) => name.includes('JobsTable'))}`);
  // The CLI finds a shared table in the stack's outputs, and moto makes none from a change set.
  await cdk(...source, 'deploy', 'Second', '--method', 'direct', '--require-approval', 'never');
  expect(await onetick('status')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('No jobs are registered'),
  });

  // The bundles run here, with the variables that CloudFormation gave them, on the deployed tables.
  const { Functions } = await new LambdaClient({ endpoint }).send(new ListFunctionsCommand());
  const app = loadApp(outdir, 'OnetickExample');
  const functions = app.functions.map((definition) => ({
    ...definition,
    env: Functions.find(({ FunctionName }) => FunctionName === definition.name).Environment.Variables,
  }));
  const cloud = await LocalCloud.start({ workDir: tempDir(), dynamoEndpoint: endpoint });
  onTestFinished(() => cloud.stop());
  await cloud.deploy({ tables: [], functions });
  const sweeper = app.schedules.find(({ message }) => message.type === 'sweep');
  expect(await cloud.lambda.invoke(sweeper.functionName, sweeper.message)).toEqual({});
  const { name } = functions.find(({ job }) => job === 'ledger-rollup');
  // It has settled, so it needs no timer, whose queue moto would not deliver from.
  const settled = new Date(Date.now() - 20_000).toISOString();
  expect(await cloud.lambda.invoke(name, tickMessage('ledger-rollup', settled, 'cron'))).toEqual({});
  expect((await onetick('status')).stdout).toMatch(/ledger-rollup +healthy .* succeeded/);
  expect((await onetick('history', 'ledger-rollup')).stdout).toContain('succeeded after');
  expect(await cli(['status', '--stack', 'Second'], { env })).toMatchObject({
    stderr: '',
    stdout: expect.stringContaining('ledger-rollup'),
  });

  await cdk(...assembly, 'destroy', '--all', '--force');
  const { Stacks } = await new CloudFormationClient({ endpoint }).send(new DescribeStacksCommand());
  expect(
    Stacks.filter(({ StackStatus }) => StackStatus !== 'DELETE_COMPLETE').map(({ StackName }) => StackName),
  ).toEqual(['CDKToolkit']);
  expect(await onetick('status')).toMatchObject({
    code: 64,
    stderr: expect.stringContaining(`There is no stack 'OnetickExample'`),
  });
}, 600_000);

import { jobFile, project, tempDir } from '../support/project';
import { coldProcess, interleaved, report } from './measure';

const PRELUDE = `const cdk = require('aws-cdk-lib'); const stack = new cdk.Stack(new cdk.App(), 'Bench');`;

function app(count, code, source) {
  const files = Array.from({ length: count }, (_, index) => [`lambdas/${index}.ts`, source(`job-${index}`)]);
  const cwd = project({ 'app.js': PRELUDE + code, 'package-lock.json': '{}', ...Object.fromEntries(files) });
  return async () => {
    const { ms } = await coldProcess(['app.js'], {
      cwd,
      endpoint: 'http://127.0.0.1:9',
      env: { CDK_OUTDIR: tempDir() },
    });
    return { s: ms / 1000 };
  };
}

export async function benchSynth() {
  const onetick = `new (require('onetick/cdk').ScheduledJobs)(stack, 'Jobs', { directory: 'lambdas' });`;
  const perJob = `
    for (const file of require('node:fs').readdirSync('lambdas')) {
      const fn = new cdk.aws_lambda_nodejs.NodejsFunction(stack, file, { entry: 'lambdas/' + file, runtime: cdk.aws_lambda.Runtime.NODEJS_24_X });
      new cdk.aws_scheduler.Schedule(stack, 'Schedule' + file, {
        schedule: cdk.aws_scheduler.ScheduleExpression.rate(cdk.Duration.minutes(1)),
        target: new cdk.aws_scheduler_targets.LambdaInvoke(fn),
      });
    }`;
  const results = await interleaved(3, {
    'onetick, 1 job': app(1, onetick, jobFile),
    'onetick, 70 jobs': app(70, onetick, jobFile),
    'NodejsFunction, 70 jobs': app(70, perJob, (name) => `export const handler = async () => '${name}';`),
  });
  report('Synth', results, 'onetick, 70 jobs');
}

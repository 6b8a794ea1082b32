import { offlineEnv } from '../../lib/local/loopback';

// No test may find a real account, whatever the shell that started it holds.
for (const name of Object.keys(process.env))
  if (/^(AWS_|ONETICK_(?!TEST))/.test(name)) delete process.env[name];
Object.assign(process.env, offlineEnv('http://127.0.0.1:9'), {
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_DISABLE_VERSION_CHECK: '1',
  DDB_LOCAL_TELEMETRY: '0',
});

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readFileSync, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { LOCAL_REGION } from '../aws/local-config';
import { InputError } from '../basics/errors';
import { blameInput, readInput } from '../basics/input';
import { signalGroup } from '../process/group';
import { LOCAL_ACCOUNT, offlineEnv } from './loopback';

interface SynthOptions {
  cwd: string;
  outdir: string;
  /** Where any AWS client that the app makes is sent. */
  endpoint: string;
  /** @default the `app` of cdk.json */
  app?: string;
  context?: Record<string, string>;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

/** Runs the user's CDK app as `cdk synth` would, but with no credentials and no look-ups. */
export async function synthesise(options: SynthOptions): Promise<void> {
  const { cwd, outdir, endpoint, app, context, env, signal } = options;
  const config = readJson<{ app?: string; context?: object }>(join(cwd, 'cdk.json'));
  const command = app ?? config?.app;
  if (!command)
    throw new InputError(
      `There is no cdk.json with an "app" in ${cwd}. Run this in your CDK project, or pass --app.`,
    );
  const folder = resolve(cwd, command.trim());
  if (existsSync(folder) && statSync(folder).isDirectory()) return copyAssembly(folder, outdir);
  const ambient = Object.entries(process.env).filter(([name]) => !name.startsWith('AWS_'));
  const child = spawn(command, {
    cwd,
    shell: true,
    detached: true,
    stdio: ['ignore', 'inherit', 'inherit'],
    env: {
      ...Object.fromEntries(ambient),
      ...offlineEnv(endpoint),
      ...env,
      PATH: join(cwd, 'node_modules', '.bin') + delimiter + process.env.PATH,
      CDK_OUTDIR: outdir,
      CDK_DEFAULT_ACCOUNT: LOCAL_ACCOUNT,
      CDK_DEFAULT_REGION: LOCAL_REGION,
      CDK_CONTEXT_JSON: JSON.stringify({
        ...readJson<object>(join(cwd, 'cdk.context.json')),
        ...config?.context,
        ...context,
        'aws:cdk:enable-asset-metadata': true,
      }),
    },
  });
  const stop = (): void => signalGroup(child.pid, 'SIGKILL');
  signal?.addEventListener('abort', stop);
  const [code] = await once(child, 'exit');
  signal?.removeEventListener('abort', stop);
  if (code !== 0) throw new InputError(`The CDK app failed: ${command}`);
}

/** As for `cdk`, the app may be one that is synthesised already. In the project, a bundle could borrow its node_modules. */
function copyAssembly(folder: string, outdir: string): void {
  if (!existsSync(join(folder, 'manifest.json')))
    throw new InputError(
      `--app: ${folder} is a folder with no manifest.json. Give the output of \`cdk synth\`, such as cdk.out, or the command that runs your app.`,
    );
  cpSync(folder, outdir, { recursive: true });
}

export function readJson<Value>(path: string): Value | undefined {
  if (!existsSync(path)) return undefined;
  return readInput('The file', path, () =>
    blameInput(() => JSON.parse(new TextDecoder().decode(readFileSync(path)))),
  );
}

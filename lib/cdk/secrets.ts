import { Stack } from 'aws-cdk-lib';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { IStringParameter } from 'aws-cdk-lib/aws-ssm';
import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import { SECRET_PREFIX } from '../lambda/environment';

export type Secrets = Record<string, ISecret | IStringParameter>;

export const isSecret = (value: unknown): value is Secrets[string] =>
  typeof Object(value).grantRead === 'function';

export function checkSecrets(secrets: Secrets): Secrets {
  for (const [name, source] of Object.entries(secrets)) {
    if (!/^[A-Za-z]\w*$/.test(name) || /^(ONETICK_|LAMBDA_|AWS_(LAMBDA_|REGION$))/.test(name))
      throw new InputError(
        `secrets: ${quote(name)} cannot be a job's variable. Use letters, digits and _, and no name of Lambda's or onetick's.`,
      );
    // Not the value in the message: it may be the secret itself.
    if (!isSecret(source) || !addressOf(source))
      throw new InputError(
        `secrets.${name}: give a Secrets Manager secret or an SSM parameter, not its value or its name.`,
      );
  }
  return secrets;
}

/** The template holds each secret's address, and never its value. */
export function addSecrets(target: LambdaFunction, secrets: Secrets): void {
  for (const [name, source] of Object.entries(secrets)) {
    source.grantRead(target);
    target.addEnvironment(SECRET_PREFIX + name, addressOf(source));
  }
}

/** Where a function is to read it. */
export function addressOf(source: ISecret | IStringParameter): string {
  if ('parameterArn' in source) return source.parameterArn + versionOf(source);
  // Secrets Manager can take the end of a partial ARN, such as '-alerts', for its own suffix. So does CDK's `secretName`.
  const isNear = source.env?.account === source.stack?.account && source.env?.region === source.stack?.region;
  const name = isNear ? source.secretArn?.split(':secret:')[1] : undefined;
  return source.secretFullArn ?? name ?? source.secretArn;
}

/** CDK keeps a parameter's version only in the reference that stands for the value. */
function versionOf(parameter: IStringParameter): string {
  const reference = JSON.stringify(Stack.of(parameter).resolve(parameter.stringValue));
  if (/(?<!ssm|secure):",\{[^{}]*\},"\}\}"/.test(reference))
    throw new InputError(`${parameter.node.path}: give its version as a number that is known at synth.`);
  return /\{\{resolve:ssm.*(:\d+)\}\}/.exec(reference)?.[1] ?? '';
}

/** Named after its construct's id, so that one line of an env file serves every job that has that secret. */
export function variableOfSecret(secret: Secrets[string]): string {
  return variableName(secret.node.id).replace(/^(?=\d|_|(ONETICK|LAMBDA|AWS)_)/, 'SECRET_');
}

export function variableName(text: string): string {
  return text
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .replace(/\W+/g, '_')
    .toUpperCase();
}

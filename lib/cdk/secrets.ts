import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { IStringParameter } from 'aws-cdk-lib/aws-ssm';
import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import { SECRET_PREFIX } from '../lambda/environment';

export type Secrets = Record<string, ISecret | IStringParameter>;

export function checkSecrets(secrets: Secrets): Secrets {
  for (const [name, source] of Object.entries(secrets)) {
    if (!/^[A-Za-z]\w*$/.test(name) || /^(ONETICK_|LAMBDA_|AWS_(LAMBDA_|REGION$))/.test(name))
      throw new InputError(
        `secrets: ${quote(name)} cannot be a job's variable. Use letters, digits and _, and no name of Lambda's or onetick's.`,
      );
    // Not the value in the message: it may be the secret itself.
    if (typeof Object(source).grantRead !== 'function' || !arnOf(source))
      throw new InputError(
        `secrets.${name}: give a Secrets Manager secret or an SSM parameter, not its value or its name.`,
      );
  }
  return secrets;
}

/** The template holds only where each is. */
export function addSecrets(target: LambdaFunction, secrets: Secrets): void {
  for (const [name, source] of Object.entries(secrets)) {
    source.grantRead(target);
    target.addEnvironment(SECRET_PREFIX + name, arnOf(source));
  }
}

/** A secret that was imported by name has only part of an ARN, and that can be taken for another secret's. */
function arnOf(source: ISecret | IStringParameter): string {
  if ('parameterArn' in source) return source.parameterArn;
  return (
    source.secretFullArn ??
    (source.env?.account === source.stack?.account && source.env?.region === source.stack?.region
      ? source.secretName
      : source.secretArn)
  );
}

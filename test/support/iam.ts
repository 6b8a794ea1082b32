import { LOCAL_REGION } from '../../lib/aws/local-config';
import { LOCAL_ACCOUNT } from '../../lib/local/loopback';
import { readStacks } from '../../lib/local/template';
import { resourcesOf } from './synth';

const list = (value) => [value ?? []].flat();
const matches = (pattern, text) =>
  new RegExp(`^${pattern.replace(/[.$]/g, '\\$&').replaceAll('*', '.*').replaceAll('?', '.')}$`).test(text);
const arn = (service, resource) => `arn:aws:${service}:${LOCAL_REGION}:${LOCAL_ACCOUNT}:${resource}`;

/** The IAM action, resource and partition keys of a call that the proxy recorded. */
export function requestOf({ service, action, text, url }) {
  const name = `${service}:${action}`;
  if (service === 'lambda')
    return { action: name, resource: arn(service, `function:${url.split('/')[3]}`), keys: [] };
  if (service === 'logs') return { action: name, resource: 'the log group', keys: [] };
  if (service === 'cloudformation')
    return {
      action: name,
      resource: arn(service, `stack/${new URLSearchParams(text).get('StackName')}/id`),
      keys: [],
    };
  const body = JSON.parse(text);
  const [[table, batch] = [body.TableName]] = Object.entries(body.RequestItems ?? {});
  const items = batch
    ? (batch.Keys ?? batch.map(({ PutRequest }) => PutRequest.Item))
    : [body.Key ?? body.Item ?? { pk: Object.values(body.ExpressionAttributeValues)[0] }];
  const index = body.IndexName ? `/index/${body.IndexName}` : '';
  return {
    action: name,
    resource: arn(service, `table/${table}${index}`),
    keys: items.map(({ pk }) => pk.S),
  };
}

/** Evaluates the synthesised policies of the role whose logical id matches. */
export function policyOf({ template, directory }, role: RegExp) {
  const [stack] = readStacks(directory);
  const resolve = (value) =>
    /Logs/.test(value['Fn::GetAtt']?.[0]) ? 'the log group' : (stack.resolve(value) ?? 'something else');
  const statements = resourcesOf(template, 'IAM::Policy')
    .filter(({ Roles }) => role.test(Roles[0].Ref))
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
  const meets = (condition, keys) => {
    const { 'ForAllValues:StringLike': like, ...others } = condition ?? {};
    if (Object.keys(others).length > 0) throw new Error('This evaluator does not know that condition.');
    return (
      !like || keys.every((key) => like['dynamodb:LeadingKeys'].some((pattern) => matches(pattern, key)))
    );
  };
  return ({ action, resource, keys }) =>
    statements.some(
      ({ Effect, Action, Resource, Condition }) =>
        Effect === 'Allow' &&
        list(Action).some((pattern) => matches(pattern, action)) &&
        list(Resource).some((pattern) => matches(resolve(pattern), resource)) &&
        meets(Condition, keys),
    );
}

// Keeps what is granted within IAM's limits on size.
import { Stack } from 'aws-cdk-lib';
import {
  CfnManagedPolicy,
  CfnPolicy,
  Grant,
  type GrantOnPrincipalOptions,
  type IGrantable,
  type IGroup,
  type IUser,
  ManagedPolicy,
} from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';

const MAX_MANAGED_CHARACTERS = 6144;
const MAX_ROLE_CHARACTERS = 10_240;
/** The length to assume for a name or an ARN that only CloudFormation knows. */
const USUAL_LENGTH = 80;

type Request = Pick<GrantOnPrincipalOptions, 'actions' | 'resourceArns' | 'conditions'>;

const policiesOfUsers = new WeakMap<
  IGrantable,
  { policy: ManagedPolicy; size: number; granted: Set<string> }
>();
const checked = new WeakSet<Construct>();

export function grant(grantee: IGrantable, request: Request): Grant {
  const { grantPrincipal: principal } = grantee;
  if (!Construct.isConstruct(principal)) return Grant.addToPrincipal({ grantee, ...request });
  if (!checked.has(principal)) principal.node.addValidation({ validate: () => checkSizes(principal) });
  checked.add(principal);
  const isUser = 'userName' in principal || 'groupName' in principal;
  return Grant.addToPrincipal({
    grantee: isUser ? policyWithRoom(principal as IUser, request) : grantee,
    ...request,
  });
}

/** A user's inline policies hold only 2,048 characters in all, and CDK moves the excess to managed ones only for a role. */
function policyWithRoom(user: IUser | IGroup, request: Request): ManagedPolicy {
  const json = jsonOf(user, request);
  let last = policiesOfUsers.get(user);
  if (last?.granted.has(json)) return last.policy;
  if (!last || last.size + json.length > 0.85 * MAX_MANAGED_CHARACTERS) {
    const holders = 'userName' in user ? { users: [user] } : { groups: [user] };
    const count = user.node.children.filter((child) => child instanceof ManagedPolicy).length;
    last = { policy: new ManagedPolicy(user, `Onetick${count + 1}`, holders), size: 0, granted: new Set() };
    policiesOfUsers.set(user, last);
  }
  last.size += json.length;
  last.granted.add(json);
  return last.policy;
}

function checkSizes(principal: Construct): string[] {
  const sizesOf = (type: typeof CfnPolicy | typeof CfnManagedPolicy): number[] =>
    principal.node
      .findAll()
      .flatMap((each) => (each instanceof type ? jsonOf(each, each.policyDocument).length : []));
  const limits = [
    [sizesOf(CfnPolicy).reduce((sum, size) => sum + size, 0), MAX_ROLE_CHARACTERS],
    [Math.max(...sizesOf(CfnManagedPolicy)), MAX_MANAGED_CHARACTERS],
  ] as const;
  return limits.flatMap(([size, limit]) =>
    size > limit
      ? `Its policy has about ${size} characters, and IAM allows ${limit}. Share the grants among several roles, or grant to a ManagedPolicy and attach that.`
      : [],
  );
}

/** Roughly the JSON that IAM will get, to measure its length. */
function jsonOf(scope: Construct, value: unknown): string {
  return JSON.stringify(Stack.of(scope).resolve(value), (_, each) => textOf(each) ?? each) ?? '';
}

function textOf(value: unknown): string | undefined {
  const [kind = '', args] = typeof value === 'object' ? (Object.entries(value ?? {})[0] ?? []) : [];
  if (kind === 'Fn::Join') return (args[1] as unknown[]).map((part) => textOf(part) ?? part).join(args[0]);
  if (kind === 'Ref' && args.startsWith('AWS::')) return args.slice(5);
  return kind === 'Ref' || kind.startsWith('Fn::')
    ? JSON.stringify(value).slice(-USUAL_LENGTH).replace(/\W/g, 'x').padEnd(USUAL_LENGTH, 'x')
    : undefined;
}

import { Arn, ArnFormat, Aws, CfnResource, RemovalPolicy, Stack, Token } from 'aws-cdk-lib';
import { AttributeType, BillingMode, type ITable, ProjectionType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Construct } from 'constructs';
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneOf } from '../basics/suggest';
import { TTL_ATTRIBUTE } from '../store/format';
import { DUE_INDEX } from '../store/table';
import type { ScheduledJobsProps } from './props';

/** It is part of the stored format: another would make CloudFormation start an empty table. */
const TABLE_ID = 'Table';
const made = new WeakSet<ITable>();

export function isImported(table: ITable): boolean {
  return !CfnResource.isCfnResource(table.node.defaultChild);
}

export function tableFor(scope: Construct, props: ScheduledJobsProps): ITable {
  const { table, warmThroughput } = props;
  if (table === undefined) return addTable(scope, props);
  if (typeof table?.tableArn !== 'string' || !(made.has(table) || isImported(table)))
    throw new InputError(
      `table: give the table of another ScheduledJobs, as in jobs.table, or import it with Table.fromTableName(…).`,
    );
  if (warmThroughput)
    throw new InputError('warmThroughput belongs to the ScheduledJobs that makes the table. Set it there.');
  // An import by ARN has the env of the stack that imports it.
  const arn =
    isImported(table) && table.tableArn.startsWith('arn:')
      ? Arn.split(table.tableArn, ArnFormat.SLASH_RESOURCE_NAME)
      : undefined;
  for (const key of ['account', 'region'] as const) {
    const [ours, theirs] = [Stack.of(scope)[key], arn?.[key] ?? table.env[key]];
    if (ours === theirs || Token.isUnresolved(theirs)) continue;
    throw new InputError(
      Token.isUnresolved(ours)
        ? `table: it is in the ${key} ${theirs}, and this stack may be deployed to any. Give the stack an env, or use Table.fromTableName.`
        : `table: it is in the ${key} ${theirs}, and this stack is in ${ours}. A lease holds in one account and region, so leave table out.`,
    );
  }
  return table;
}

/** By default a first deploy that fails leaves nothing behind, since it has stored nothing. */
export function removalPolicyOf({
  removalPolicy = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
}: ScheduledJobsProps): RemovalPolicy {
  const { DESTROY, RETAIN, RETAIN_ON_UPDATE_OR_DELETE } = RemovalPolicy;
  return readInput('removalPolicy', removalPolicy, (value) =>
    oneOf(value, [DESTROY, RETAIN, RETAIN_ON_UPDATE_OR_DELETE]),
  );
}

function addTable(scope: Construct, props: ScheduledJobsProps): Table {
  const { warmThroughput } = props;
  const table = new Table(scope, TABLE_ID, {
    partitionKey: { name: 'pk', type: AttributeType.STRING },
    sortKey: { name: 'sk', type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    warmThroughput,
    timeToLiveAttribute: TTL_ATTRIBUTE,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    removalPolicy: removalPolicyOf(props),
  });
  table.addGlobalSecondaryIndex({
    indexName: DUE_INDEX.name,
    partitionKey: { name: DUE_INDEX.partitionKey, type: AttributeType.STRING },
    sortKey: { name: DUE_INDEX.sortKey, type: AttributeType.STRING },
    projectionType: ProjectionType.KEYS_ONLY,
    warmThroughput,
  });
  made.add(table);
  return table;
}

/** The start of the name that this construct's own table would have had, before it shared another's. */
export function formerTablePrefix(scope: Construct): string {
  const stack = Stack.of(scope);
  const resource = new CfnResource(new Construct(scope, TABLE_ID), 'Resource', {
    type: 'AWS::DynamoDB::Table',
  });
  const logicalId = stack.getLogicalId(resource);
  scope.node.tryRemoveChild(TABLE_ID);
  return `${Aws.STACK_NAME}-${logicalId}`;
}

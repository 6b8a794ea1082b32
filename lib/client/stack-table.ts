import {
  CloudFormationClient,
  DescribeStacksCommand,
  paginateListStackResources,
  type StackResourceSummary,
} from '@aws-sdk/client-cloudformation';
import { REQUEST_TIMEOUTS } from '../aws/connections';
import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import { TABLE_OUTPUT } from '../store/table';
import type { ClientConfig } from './backend';

const SWEEPER_ID = /^(.*)SweeperFunction[0-9A-F]{8}$/;

/** The table of the one `ScheduledJobs` in a deployed stack: the table that stands beside a sweeper, or that it shares. */
export async function tableOfStack(StackName: string, config: ClientConfig): Promise<string> {
  const client = new CloudFormationClient({ requestHandler: REQUEST_TIMEOUTS, ...config });
  const resources = await listResources(StackName, client);
  const own = resources.flatMap(({ LogicalResourceId = '' }) => {
    const scope = SWEEPER_ID.exec(LogicalResourceId)?.[1];
    // CDK leaves a word out of a logical id if the construct's own id ends in it.
    const tableId = new RegExp(`^${scope}(Sweeper)?(Table)?[0-9A-F]{8}$`);
    const isIts = ({ LogicalResourceId: id = '', ResourceType }: StackResourceSummary): boolean =>
      ResourceType === 'AWS::DynamoDB::Table' && tableId.test(id);
    return scope === undefined
      ? []
      : resources.filter(isIts).flatMap(({ PhysicalResourceId }) => PhysicalResourceId ?? []);
  });
  const sweepers = resources.filter(({ LogicalResourceId = '' }) => SWEEPER_ID.test(LogicalResourceId));
  const tables = own.length < sweepers.length ? await tablesInOutputs(StackName, client) : own;
  const [table] = tables;
  if (table === undefined)
    throw new InputError(
      `The stack ${quote(StackName)} has no ScheduledJobs. If that is in a nested stack, name the nested one.`,
    );
  if (tables.length > 1)
    throw new InputError(
      `The stack ${quote(StackName)} has several ScheduledJobs. Choose with --table: ${tables.join(', ')}.`,
    );
  return table;
}

async function tablesInOutputs(StackName: string, client: CloudFormationClient): Promise<string[]> {
  const { Stacks: [stack] = [] } = await client.send(new DescribeStacksCommand({ StackName }));
  const outputs = (stack?.Outputs ?? []).filter(({ Description }) => Description === TABLE_OUTPUT);
  return [...new Set(outputs.flatMap(({ OutputValue }) => OutputValue ?? []))];
}

async function listResources(
  StackName: string,
  client: CloudFormationClient,
): Promise<StackResourceSummary[]> {
  const resources: StackResourceSummary[] = [];
  try {
    for await (const page of paginateListStackResources({ client }, { StackName }))
      resources.push(...(page.StackResourceSummaries ?? []));
    return resources;
  } catch (error) {
    if ((error as Error).name !== 'ValidationError') throw error;
    throw new InputError(
      `There is no stack ${quote(StackName)} in this account and region. Check its name, --region and --profile.`,
    );
  }
}

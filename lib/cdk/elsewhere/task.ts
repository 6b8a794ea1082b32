import { Lazy, Stack } from 'aws-cdk-lib';
import { type ISecurityGroup, SecurityGroup, type SubnetSelection, SubnetType } from 'aws-cdk-lib/aws-ec2';
import {
  type CapacityProviderStrategy,
  ContainerDefinition,
  type FargatePlatformVersion,
  type ICluster,
  NetworkMode,
  type TaskDefinition,
} from 'aws-cdk-lib/aws-ecs';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { InputError } from '../../basics/errors';
import { readInput } from '../../basics/input';
import { oneNamed, refuseUnknownKeys } from '../../basics/suggest';
import type { TaskTarget } from '../../executors/launch/tasks';
import type { ExternalWork, WorkProps } from './work';

export interface TaskProps extends WorkProps {
  cluster: ICluster;
  /** With its containers added already. */
  taskDefinition: TaskDefinition;
  /**
   * The container that does the work. It gets the variables, and its exit code is the run's.
   * @default the only essential one
   */
  container?: string;
  /** @default the container's own */
  command?: string[];
  /** Besides the container's own. */
  environment?: Record<string, string>;
  /** @default the public subnets with `assignPublicIp`, and otherwise the private ones */
  vpcSubnets?: SubnetSelection;
  /** @default a new one, which allows all outbound traffic */
  securityGroups?: ISecurityGroup[];
  /** @default false */
  assignPublicIp?: boolean;
  /** @default Fargate if the task definition allows it, and otherwise EC2 */
  capacityProviderStrategies?: CapacityProviderStrategy[];
  /** @default the latest */
  platformVersion?: FargatePlatformVersion;
}

type Conditions = Record<string, Record<string, unknown>>;

const PROP_NAMES = [
  'cluster',
  'taskDefinition',
  'container',
  'command',
  'environment',
  'vpcSubnets',
  'securityGroups',
  'assignPublicIp',
  'capacityProviderStrategies',
  'platformVersion',
  'localCommand',
  'idempotent',
] satisfies (keyof TaskProps)[];

export function taskWork(props: TaskProps): ExternalWork {
  refuseUnknownKeys(props, PROP_NAMES);
  const { cluster, taskDefinition, command, environment, localCommand } = props;
  const { container, essentialSidecars } = containersOf(props);
  return {
    runsOn: 'task',
    source: taskDefinition.node.path,
    idempotent: props.idempotent,
    localCommand,
    local: { environment },
    bind: (scope, mark) => ({
      target: {
        kind: 'task',
        container,
        essentialSidecars,
        command,
        environment,
        request: {
          cluster: cluster.clusterArn,
          taskDefinition: taskDefinition.taskDefinitionArn,
          launchType: props.capacityProviderStrategies ? undefined : launchTypeOf(taskDefinition),
          capacityProviderStrategy: props.capacityProviderStrategies,
          platformVersion: props.platformVersion,
          networkConfiguration: networkOf(scope, props),
        },
      } satisfies TaskTarget,
      ended: {
        source: ['aws.ecs'],
        detailType: ['ECS Task State Change'],
        detail: { lastStatus: ['STOPPED'], startedBy: [{ prefix: mark }] },
      },
      grant: (launcher) => grantRun(launcher, props),
    }),
  };
}

function launchTypeOf({
  isFargateCompatible,
  isExternalCompatible,
}: TaskDefinition): TaskTarget['request']['launchType'] {
  if (isFargateCompatible) return 'FARGATE';
  return isExternalCompatible ? 'EXTERNAL' : 'EC2';
}

function containersOf(props: TaskProps): Pick<TaskTarget, 'container' | 'essentialSidecars'> {
  const { taskDefinition, container } = props;
  const all = taskDefinition.node.children.filter((child) => child instanceof ContainerDefinition);
  const essential = all.filter((each) => each.essential).map(({ containerName }) => containerName);
  if (essential.length === 0)
    throw new InputError(
      'its task definition has no essential container. Add the containers first; an imported definition will not do.',
    );
  if (container === undefined && essential.length > 1)
    throw new InputError(
      `its task has several essential containers. Name the one that does the work with container: ${essential.join(', ')}.`,
    );
  const { containerName } = readInput('container', container ?? essential[0], (name) =>
    oneNamed(name, all, (each) => each.containerName),
  );
  if (!essential.includes(containerName))
    throw new InputError(
      `the container '${containerName}' is not essential, so the task would not stop when it ends. Make it essential.`,
    );
  return { container: containerName, essentialSidecars: essential.filter((name) => name !== containerName) };
}

function networkOf(scope: Construct, props: TaskProps): TaskTarget['request']['networkConfiguration'] {
  const { taskDefinition, assignPublicIp, vpcSubnets, securityGroups } = props;
  const { vpc } = props.cluster;
  if (taskDefinition.networkMode !== NetworkMode.AWS_VPC) return undefined;
  const groups = securityGroups ?? [new SecurityGroup(scope, 'TaskSecurityGroup', { vpc })];
  return {
    awsvpcConfiguration: {
      subnets: vpc.selectSubnets(vpcSubnets ?? (assignPublicIp ? { subnetType: SubnetType.PUBLIC } : {}))
        .subnetIds,
      securityGroups: groups.map(({ securityGroupId }) => securityGroupId),
      assignPublicIp: assignPublicIp ? 'ENABLED' : 'DISABLED',
    },
  };
}

function grantRun(grantee: IGrantable, { cluster, taskDefinition }: TaskProps): void {
  const inCluster = { ArnEquals: { 'ecs:cluster': cluster.clusterArn } };
  const tasks = Stack.of(cluster).formatArn({
    service: 'ecs',
    resource: 'task',
    resourceName: `${cluster.clusterName}/*`,
  });
  const allow = (actions: string[], resourceArns: string[], conditions: Conditions): Grant =>
    Grant.addToPrincipal({ grantee, actions, resourceArns, conditions });
  // A deploy changes the role and the function apart, so each may have another revision than the other.
  const revisions = Stack.of(taskDefinition).formatArn({
    service: 'ecs',
    resource: 'task-definition',
    resourceName: `${taskDefinition.family}:*`,
  });
  allow(['ecs:RunTask'], [revisions], inCluster);
  allow(['ecs:DescribeTasks', 'ecs:StopTask'], [tasks], inCluster);
  allow(['ecs:ListTasks'], ['*'], inCluster);
  // A container that is added later may bring the execution role.
  const roles = Lazy.list({
    produce: () =>
      [taskDefinition.taskRole, taskDefinition.executionRole].flatMap((role) => role?.roleArn ?? []),
  });
  allow(['iam:PassRole'], roles, { StringEquals: { 'iam:PassedToService': 'ecs-tasks.amazonaws.com' } });
}

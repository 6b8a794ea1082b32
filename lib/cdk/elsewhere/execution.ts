import { ArnFormat, Stack, Token } from 'aws-cdk-lib';
import { Grant, PolicyDocument, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { CfnFunction, type IFunction } from 'aws-cdk-lib/aws-lambda';
import { CfnStateMachine, type IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import type { Construct } from 'constructs';
import { InputError } from '../../basics/errors';
import { readInput } from '../../basics/input';
import { oneOf, refuseUnknownKeys } from '../../basics/suggest';
import { MINUTE, SECOND } from '../../basics/time';
import type { ExecutionTarget } from '../../executors/launch/executions';
import { EXPRESS_REFUSAL } from '../../executors/launch/service';
import { acknowledge } from '../shared-resources';
import type { Binding, ExternalWork, WorkProps } from './work';

/** For a function whose timeout synth cannot see: the longest that Lambda documents. */
const UNKNOWN_TIMEOUT_MS = 30 * MINUTE;

export interface ExecutionProps extends WorkProps {
  /**
   * `run` is JSON with the tick, window, fence, key, attempt and input. `input` is only the job's input.
   * @default 'run'
   */
  event?: 'run' | 'input';
}

export function stateMachineWork(machine: IStateMachine, props: ExecutionProps): ExternalWork {
  const resource = machine.node.defaultChild;
  const isImported = !CfnStateMachine.isCfnResource(resource);
  if ((resource as CfnStateMachine | undefined)?.stateMachineType === 'EXPRESS')
    throw new InputError(EXPRESS_REFUSAL);
  const { kmsKeyId } = Object((resource as CfnStateMachine | undefined)?.encryptionConfiguration);
  const target = { stateMachineArn: machine.stateMachineArn, isImported };
  return workOf('state machine', machine, props, () => target, kmsKeyId);
}

/** A Standard workflow invokes it once, and waits. An asynchronous invocation could be repeated, and could overlap. */
export function functionWork(fn: IFunction, props: ExecutionProps): ExternalWork {
  const { defaultChild } = fn.node;
  const resource = defaultChild instanceof CfnFunction ? defaultChild : undefined;
  // Older releases of aws-cdk-lib do not declare these two.
  const { durableConfig, capacityProviderConfig } = Object(resource);
  const timeout = resource?.timeout ?? 3;
  if (durableConfig ?? capacityProviderConfig)
    throw new InputError(
      'a durable function, or one on Managed Instances, can run on after its invocation. Give an ordinary function.',
    );
  const functionTimeoutMs = resource && timeout > 0 ? timeout * SECOND : UNKNOWN_TIMEOUT_MS;
  return workOf('function', fn, props, (scope) => ({
    stateMachineArn: addInvoker(scope, fn).ref,
    functionTimeoutMs,
  }));
}

function workOf(
  runsOn: ExternalWork['runsOn'],
  source: Construct,
  props: ExecutionProps,
  make: (scope: Construct) => Omit<ExecutionTarget, 'kind'>,
  keyArn?: string,
): ExternalWork {
  refuseUnknownKeys(props, ['event', 'localCommand', 'idempotent']);
  const inputOnly =
    readInput('event', props.event ?? 'run', (value) => oneOf(value, ['run', 'input'])) === 'input';
  return {
    runsOn,
    source: source.node.path,
    idempotent: props.idempotent,
    localCommand: props.localCommand,
    local: { inputOnly },
    bind: (scope, mark) => bindingOf(scope, mark, { kind: 'execution', inputOnly, ...make(scope) }, keyArn),
  };
}

function bindingOf(scope: Construct, mark: string, target: ExecutionTarget, keyArn?: string): Binding {
  const { stateMachineArn, isImported, functionTimeoutMs } = target;
  const stack = Stack.of(scope);
  const parts = stack.splitArn(stateMachineArn, ArnFormat.COLON_RESOURCE_NAME);
  const [name] = Token.isUnresolved(parts.resourceName)
    ? [parts.resourceName]
    : `${parts.resourceName}`.split(':');
  const arnOf = (resource: string, resourceName?: string): string =>
    stack.formatArn({ ...parts, resource, resourceName });
  return {
    target: { ...target },
    ended: {
      source: ['aws.states'],
      detailType: ['Step Functions Execution Status Change'],
      detail: { status: ['SUCCEEDED', 'FAILED', 'TIMED_OUT', 'ABORTED'], name: [{ prefix: mark }] },
    },
    grant(grantee) {
      const allow = (actions: string[], resourceArns: string[]): Grant =>
        Grant.addToPrincipal({ grantee, actions: actions.map((action) => `states:${action}`), resourceArns });
      allow(['StartExecution'], [stateMachineArn]);
      // To read how an execution ended. Without it, onetick learns only its status.
      if (keyArn)
        Grant.addToPrincipal({
          grantee,
          actions: ['kms:Decrypt'],
          resourceArns: [keyArn],
          conditions: {
            StringEquals: { 'kms:EncryptionContext:aws:states:stateMachineArn': stateMachineArn },
          },
        });
      if (isImported) allow(['StartExecution', 'DescribeStateMachine'], [arnOf('stateMachine', name)]);
      allow(
        ['DescribeExecution', ...(functionTimeoutMs === undefined ? ['StopExecution'] : [])],
        [arnOf('execution', `${name}:${mark}*`)],
      );
    },
  };
}

function addInvoker(scope: Construct, { functionArn }: IFunction): CfnStateMachine {
  const statements = [new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [functionArn] })];
  const role = new Role(scope, 'InvokerRole', {
    assumedBy: new ServicePrincipal('states.amazonaws.com'),
    inlinePolicies: { invoke: new PolicyDocument({ statements }) },
  });
  const definition = {
    StartAt: 'Invoke',
    States: { Invoke: { Type: 'Task', Resource: functionArn, End: true } },
  };
  const machine = new CfnStateMachine(scope, 'Invoker', {
    roleArn: role.roleArn,
    definitionString: Stack.of(scope).toJsonString(definition),
  });
  for (const id of ['AwsSolutions-SF1', 'AwsSolutions-SF2'])
    acknowledge(machine, {
      id,
      reason: `It has one state, and the job's history records how each execution ended.`,
    });
  return machine;
}

// Checks a deployment. Each check stands alone, so one that is denied hides no other.
import { REQUEST_TIMEOUTS } from '../aws/connections';
import { messageOf } from '../basics/errors';
import type { Backend } from '../client/backend';
import { heartbeatsOfStack } from '../client/status';
import { readCatalog, stackOf } from '../store/catalog';
import { checkDeadLetters, checkSubscriptions, testAlarm } from './alarms';
import { checkConcurrency, checkSchedules, checkSweeper } from './delivery';
import { type Finding, type Findings, problem, type Subject } from './finding';
import { checkByProbe } from './probe';
import { checkBackups, checkIndex, checkTtl } from './table';

export type Result = Finding & { check: string; stack?: string };
type Checks = Record<string, () => Findings | Promise<Findings>>;

const NEVER_SWEPT = problem(
  'No sweeper has run on this table yet.',
  `Wait two minutes after a first deploy. Then check the schedule and the log of the function whose name ends in _sweeper.`,
);

export async function examine(
  given: Backend,
  options: { stack?: string; alert?: boolean },
): Promise<Result[]> {
  const backend = { ...given, config: { requestHandler: REQUEST_TIMEOUTS, ...given.config } };
  const catalog = await readCatalog(backend.table);
  const heartbeats = heartbeatsOfStack(catalog, options.stack).filter(({ deleted }) => !deleted);
  const onAws = (checks: Checks): Checks => (backend.isLocal ? {} : checks);
  const ofTable = run({
    index: () => checkIndex(backend),
    ...onAws({
      ttl: () => checkTtl(backend),
      backups: () => checkBackups(backend),
      concurrency: () => checkConcurrency(backend, catalog),
    }),
    ...(heartbeats.length === 0 && { sweeper: () => NEVER_SWEPT }),
  });
  const ofStacks = heartbeats.map((heartbeat) => {
    const prefix = heartbeat.functionName.replace(/_sweeper$/, '');
    const subject: Subject = { backend, catalog, heartbeat, prefix, sendsAlert: options.alert === true };
    const checks = {
      sweeper: () => checkSweeper(subject),
      ...onAws({
        schedules: () => checkSchedules(subject),
        'dead-letters': () => checkDeadLetters(subject),
        subscriptions: () => checkSubscriptions(subject),
      }),
      probe: () => checkByProbe(subject),
      ...(options.alert && onAws({ alarm: () => testAlarm(subject) })),
    };
    return run(checks, stackOf(heartbeat));
  });
  return (await Promise.all([ofTable, ...ofStacks])).flat();
}

async function run(checks: Checks, stack?: string): Promise<Result[]> {
  const results = Object.entries(checks).map(async ([check, look]) => {
    const findings = await Promise.resolve().then(look).catch(unseen);
    return [findings].flat().map((finding) => ({ check, stack, ...finding }));
  });
  return (await Promise.all(results)).flat();
}

function unseen(error: Error): Finding {
  // SNS and SQS have names of their own for it.
  if (!/AccessDenied|Authorization/.test(error.name)) return { status: 'unseen', message: messageOf(error) };
  return {
    status: 'unseen',
    message: `Permission is lacking: ${messageOf(error)}`,
    remedy: 'In the stack, call jobs.grantDoctor on this role.',
  };
}

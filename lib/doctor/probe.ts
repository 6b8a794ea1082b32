// Has the sweeper measure what can be seen only from inside Lambda. It runs no job.
import { randomUUID } from 'node:crypto';
import { HOUR, SECOND } from '../basics/time';
import { LEASE_MARGIN_MS } from '../core/lease';
import { wakeMessage } from '../core/messages';
import { fromRow, toRow } from '../store/format';
import { type Probe, probeKey } from '../store/probe';
import { type Findings, ok, problem, type Subject } from './finding';

const PATIENCE_MS = 30 * SECOND;
const POLL_MS = 250;
const MAX_SKEW_MS = LEASE_MARGIN_MS / 2;
const MAX_LATE_MS = 10 * SECOND;
const REPORT = 'Please report this to onetick, with your region.';

const seconds = (ms: number): string => `${(ms / SECOND).toFixed(1)} s`;

export async function checkByProbe({ backend, catalog, heartbeat, sendsAlert }: Subject): Promise<Findings> {
  const { table, clock, invoke } = backend;
  const { functionName, timerName, logGroup } = heartbeat;
  if (!timerName)
    return {
      status: 'unseen',
      message: 'This stack has no probe.',
      remedy: 'Deploy it with onetick 0.4 or later.',
    };
  const key = probeKey(randomUUID());
  await table.put(toRow(key, { sendsAlert }, catalog.clock().at + HOUR), { absent: true });
  await invoke(functionName, wakeMessage(key.sk, 0));
  let probe: Probe = {};
  for (const endMs = clock.monotonicMs() + PATIENCE_MS; !probe.timer && clock.monotonicMs() < endMs; ) {
    await clock.sleep(POLL_MS);
    const { item } = await table.get(key);
    probe = item ? fromRow(item) : {};
  }

  const look = (name: string): string =>
    `See whether Lambda throttles ${name}, and read its lines in the log group ${logGroup}.`;
  if (!probe.sandbox)
    return problem(`The sweeper did not answer in ${seconds(PATIENCE_MS)}.`, look(functionName));
  const { skewMs, marks, alerts } = probe.sandbox;
  const { lateMs = Infinity } = probe.timer ?? {};
  const timer = probe.timer ? `The timer was ${seconds(Math.max(0, lateMs))} late.` : 'The timer is silent.';
  const skew = `The clocks of DynamoDB and Lambda differ by ${seconds(skewMs)}.`;
  return [
    skewMs <= MAX_SKEW_MS ? ok(skew) : problem(`${skew} Leases assume that they agree.`, REPORT),
    lateMs <= MAX_LATE_MS
      ? ok(timer)
      : problem(
          `${timer} Work may start up to a minute late.`,
          `${look(timerName)} Its SQS trigger must be enabled.`,
        ),
    marks?.limit && marks.variable
      ? ok(`A job's processes can be found by both their marks.`)
      : problem(
          `The sandbox does not show a process's ${marks?.limit ? 'variables' : 'limits'}, so a child that detaches itself may outlive its run.`,
          REPORT,
        ),
    ...alerts.map(({ channel, error }) =>
      error === undefined
        ? ok(`A test message was sent by ${channel}. See that it arrives.`)
        : problem(
            `The test message by ${channel} failed: ${error}`,
            'Mend that channel of notify, and try again.',
          ),
    ),
  ];
}

// A run whose work is a command on one of the user's hosts. The run is offered, and the first host to ask takes it.
// The job's function applies the usual rules and takes the `lock`. The host renews a lease, and stores the result.
import { SECOND } from '../basics/time';
import type { Draft, HostEvent } from './events';
import { type Grant, hasLapsed, leaseFor } from './lease';
import { failed } from './retry';
import type { Away, CommandAway, Result, Run } from './run-state';
import type { JobState } from './state';

/** The host that delivered the tick looks every two seconds at least. */
const OFFER_MS = 45 * SECOND;

/** The command of the open run, unless it has ended. */
export function openCommand({ run }: JobState): (Away & CommandAway) | undefined {
  return run?.away?.kind === 'command' && !run.away.result ? run.away : undefined;
}

export function holdsCommand(state: JobState, { owner, fence }: Grant): boolean {
  return state.fence === fence && openCommand(state)?.holder?.owner === owner;
}

/** A host decides no outcome. The job's function does, where CloudWatch sees it. */
export function applyHostEvent({ state, now }: Draft, event: HostEvent): void {
  const { run, fence } = state;
  const away = openCommand(state);
  if (!run || !away) return;
  if (event.type === 'report') {
    if (holdsCommand(state, event.grant)) end(away, event.result);
    return;
  }
  const isFree = !away.holder && run.phase.name === 'awaiting' && event.fence === fence;
  if (isFree || holdsCommand(state, { owner: event.lease.owner, fence: event.fence }))
    away.holder = { ...leaseFor(event.lease, now), host: event.host, digest: event.digest };
}

/** Ends a command that no host has taken, or whose host has died. */
export function reviewCommand({ state, now }: Draft, run: Run): void {
  const away = openCommand(state);
  if (!away) return;
  const { holder, since = 0 } = away;
  if (holder) {
    const { host } = holder;
    const error = `The host ${host} stopped renewing its lease. It died, lost DynamoDB, or onetick exec was killed there.`;
    if (hasLapsed(holder, now)) end(away, { ...failed('crashed', error), command: { host } });
  } else if (run.phase.name === 'stopping') {
    end(away, { kind: 'cancelled' });
  } else if (now.earliest - since >= OFFER_MS) {
    end(away, resultOfUntaken(run));
  }
}

function resultOfUntaken({ failure }: Run): Result {
  if (!failure) return { kind: 'missed' };
  return { kind: 'failed', failure, retryable: false, note: 'no host took the retry' };
}

function end(away: Away & CommandAway, result: Result): void {
  away.result = result;
  away.watchAt = 0;
}

export const NO_HOST = 'no host took it. Check cron, and the output of `onetick exec --job` there';

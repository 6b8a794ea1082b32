// A run whose work is a request to a URL.
// If it had connected and got no final answer, the work counts as away until `maxDuration`, and its outcome is recorded then.
import { floorTo, formatDuration, isoTime, SECOND } from '../basics/time';
import { type Draft, notify, type Observation } from './events';
import { raise } from './health';
import type { StoreTime } from './lease';
import { storedText } from './limits';
import type { Away, RequestAway, Result, Run } from './run-state';
import { tickKey } from './tick';

/** Keeps the job busy for the rest of `maxDuration` if the endpoint may be at work, and says whether it does. */
export function waitForEndpoint(draft: Draft, run: Run, { mayBeRunning, ...result }: Result): boolean {
  const until = floorTo(run.attemptStartedAt + draft.settings.maxDurationMs, SECOND) + SECOND;
  if (!mayBeRunning || until <= draft.now.latest) return false;
  if (result.kind === 'failed')
    result.failure = { ...result.failure, error: storedText(result.failure.error) };
  run.away = { kind: 'request', until, result };
  run.phase = run.phase.name === 'stopping' ? { ...run.phase, lease: undefined } : { name: 'awaiting' };
  // Its outcome is a while off, and people need not wait for that.
  if (result.kind === 'failed') {
    const level = run.attempt > draft.settings.retries ? 'unhealthy' : 'degraded';
    raise(draft, { kind: 'unanswered', level, tick: tickKey(run.tick), detail: result.failure.error });
  }
  notify(draft, { type: 'blocked', tick: tickKey(run.tick), note: describeWait(run.away) });
  return true;
}

export function describeWait({ until, result }: RequestAway): string {
  const cause = result.kind === 'failed' ? `. ${result.failure.error}` : '';
  return `the endpoint may still be at work, so the job stays busy until ${isoTime(until)}${cause}`;
}

export function observeRequest(
  { until, result, abandoned }: Away & RequestAway,
  maxDurationMs: number,
  now: StoreTime,
): Observation {
  if (abandoned) return { result: { ...result, note: 'freed by force' } };
  const note = `the job was busy for its maxDuration of ${formatDuration(maxDurationMs)}, in case the endpoint was still at work`;
  return now.earliest >= until ? { result: { ...result, note } } : {};
}

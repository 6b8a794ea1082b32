// In an outage, jobs fail and recover one by one. The same news of further jobs is gathered into a few messages.
import { HOUR, MINUTE } from '../basics/time';
import { causeOfSetback } from './alerts';
import type { Alert } from './health-record';

/** After the first message, the second, and any later one. */
const REPEAT_WAITS_MS = [5 * MINUTE, 15 * MINUTE, 30 * MINUTE];
/** So many messages may go at once for a cause that is new. Later ones keep this far apart. */
const MAX_PROMPT = 5;
const NEW_CAUSE_WAIT_MS = 15 * MINUTE;
const MAX_CAUSES = 50;

/** Messages that came less than an hour apart. */
export interface Storm {
  sentAt: number;
  count: number;
  /** Each with the job that it was first told of. */
  causes: [cause: string, job: string][];
}

type JobAlert = Alert & { job: string };

/** The storm once these alerts are sent, or `undefined` if they are to wait for more. */
export function stormAfter(stored: Storm | undefined, alerts: JobAlert[], now: number): Storm | undefined {
  const { sentAt = 0, count = 0, causes = [] } = stored && now - stored.sentAt < HOUR ? stored : {};
  const firstJobs = new Map(causes);
  const isOneJob = new Set([...firstJobs.values(), ...alerts.map(({ job }) => job)]).size === 1;
  const isNew = alerts.some((alert) => (firstJobs.get(causeOf(alert)) ?? alert.job) === alert.job);
  const isGood = alerts.every(({ type }) => type === 'recovered');
  const isPrompt = isOneJob || (isNew && count < MAX_PROMPT);
  const waitMs =
    isNew && !isGood
      ? NEW_CAUSE_WAIT_MS
      : (REPEAT_WAITS_MS[Math.min(count, REPEAT_WAITS_MS.length) - 1] ?? 0);
  if (!isPrompt && now - sentAt < waitMs) return undefined;
  for (const alert of alerts) firstJobs.set(causeOf(alert), firstJobs.get(causeOf(alert)) ?? alert.job);
  return { sentAt: now, count: count + 1, causes: [...firstJobs].slice(-MAX_CAUSES) };
}

function causeOf({ type, setback }: Alert): string {
  return setback ? `${type} ${causeOfSetback(setback)}` : type;
}

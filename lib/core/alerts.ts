// When people are told. An alert is stored by the write that causes it, and the sweeper delivers it.
import { DAY } from '../basics/time';
import type { Draft, SentEvent } from './events';
import { healthOf, troubleOf } from './health';
import type { Alert, Setback, Trouble } from './state';

/** While delivery fails, the oldest give way: the newest says how the job stands. */
const MAX_ALERTS = 6;
const REMIND_MS = DAY;
const REMIND_OF_PAUSE_MS = 7 * DAY;

export function queueAlert({ state, settings, now }: Draft, alert: Omit<Alert, 'at'>): void {
  if (!settings.alarm) return;
  const alerts = state.alerts ?? [];
  const last = alerts.at(-1);
  const isOvertaken = last?.type === 'degraded' && !last.sentTo && alert.type === 'unhealthy';
  const at = Math.max(now.at, (last?.at ?? 0) + 1);
  state.alerts = [...(isOvertaken ? alerts.slice(0, -1) : alerts), { ...alert, at }].slice(-MAX_ALERTS);
}

/** Tells of any change in the job's health. */
export function announce(draft: Draft): void {
  const { state, settings, now } = draft;
  const { told, open } = state;
  const type = healthOf(state, settings, now);
  if ((type === told?.type && !open?.isNews) || type === 'paused' || type === 'disabled') return;
  if (open) open.isNews = undefined;
  if (told?.type === 'unhealthy' && type !== 'unhealthy') state.recoveredAt = now.at;
  if (type === 'unhealthy' || type === 'degraded') {
    state.told = { type, since: told?.since ?? now.at, at: now.at };
    queueAlert(draft, {
      type,
      since: state.told.since,
      setback: setbackIn(troubleOf(state) ?? state.degraded),
    });
  } else if (told) {
    state.told = undefined;
    queueAlert(draft, { type: 'recovered', since: told.since });
  }
}

export function remind(draft: Draft): void {
  const { state, settings, now } = draft;
  const { told, pause } = state;
  const health = healthOf(state, settings, now);
  if (told?.type === health && now.at - told.at >= REMIND_MS) {
    told.at = now.at;
    const setback = setbackIn(troubleOf(state) ?? state.degraded);
    queueAlert(draft, { type: told.type, since: told.since, isReminder: true, setback });
  } else if (health === 'paused' && pause && pause.until === undefined) {
    if (now.at - (pause.remindedAt ?? pause.since) < REMIND_OF_PAUSE_MS) return;
    pause.remindedAt = now.at;
    queueAlert(draft, { type: 'paused', since: pause.since, isReminder: true });
  }
}

export function markSent({ state }: Draft, { alerts, published }: SentEvent): void {
  const left = state.alerts?.flatMap((alert) => {
    const sent = alerts.find(({ at }) => at === alert.at);
    return sent?.isDone ? [] : { ...alert, sentTo: sent?.sentTo ?? alert.sentTo };
  });
  const unpublished = state.unpublished?.filter(({ id }) => !published.includes(id));
  state.alerts = left?.length ? left : undefined;
  state.unpublished = unpublished?.length ? unpublished : undefined;
}

function setbackIn(trouble: Trouble | undefined): Setback | undefined {
  if (!trouble) return undefined;
  const { kind, at, tick, detail, holder } = trouble;
  return { kind, at, tick, detail, holder };
}

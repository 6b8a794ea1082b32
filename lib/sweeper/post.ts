import { messageOf } from '../basics/errors';
import { inParallel } from '../basics/parallel';
import type { SentEvent } from '../core/events';
import type { Alert } from '../core/health-record';
import type { Outcome } from '../core/outcome';
import type { JobState, Unpublished } from '../core/state';
import { type Storm, stormAfter } from '../core/storm';
import { type JobSettings, storedName } from '../job/options';
import type { AlertMessage, Audience, JobAlert } from '../report/alert-text';
import { composeMessage } from '../report/alert-text';
import type { Journal } from '../report/journal';
import type { OutcomeReport } from '../report/outcome-report';
import { reportOutcome } from '../report/outcome-report';
import type { StoreClock } from '../store/clock';
import { readHistory } from '../store/history';
import { JobItem } from '../store/job-item';
import type { Host } from '../wrapper/host';

/** For one job in one sweep. */
const MAX_PUBLISHED = 200;

export interface Channel {
  name: string;
  send(message: AlertMessage): Promise<void>;
}

export type OutcomeEvent = OutcomeReport & { namespace: string; job: string };

/** Where a deployment's alerts and outcomes go, besides the log. */
export interface Outlets extends Audience {
  channels: Channel[];
  publish?(events: OutcomeEvent[]): Promise<void>;
}

type Progress = SentEvent['alerts'];

interface Mail {
  settings: JobSettings;
  state: JobState;
}

/** Delivers what the jobs' items hold, at least once: it sends first, and then marks what was sent. */
export class Post {
  /** One for each outlet that failed. */
  readonly faults = new Map<string, string>();
  private readonly mail: Mail[] = [];
  private readonly unstored: { job: string; alerts: Alert[]; onSent(progress: Progress): void }[] = [];

  constructor(
    private readonly host: Host,
    private readonly journal: Journal,
    private readonly clock: StoreClock,
    private readonly outlets: Outlets,
    public storm: Storm | undefined,
  ) {}

  collect(settings: JobSettings, state: JobState): void {
    if (state.health.alerts || state.unpublished) this.mail.push({ settings, state });
  }

  /** For a job whose item cannot hold its alerts. */
  add(job: string, alerts: Alert[], onSent: (progress: Progress) => void): void {
    this.unstored.push({ job, alerts, onSent });
  }

  async deliver(): Promise<void> {
    const stored = this.mail
      .toSorted((a, b) => (a.settings.name < b.settings.name ? -1 : 1))
      .flatMap(({ settings, state: { health, pause, open } }) =>
        (health.alerts ?? []).map(
          (alert): JobAlert => ({
            ...alert,
            job: settings.name,
            pausedFor: pause?.reason,
            hasOpenItems: open !== undefined,
          }),
        ),
      );
    const { channels } = this.outlets;
    const pending = [
      ...stored,
      ...this.unstored.flatMap(({ job, alerts }) => alerts.map((alert) => ({ ...alert, job }))),
    ];
    const fresh = pending.filter(({ sentTo }) => !sentTo);
    const storm = fresh.length > 0 ? stormAfter(this.storm, fresh, this.clock().at) : undefined;
    this.storm = storm ?? this.storm;
    // One that some channel has taken is not held back from the others.
    const isDue = ({ sentTo }: Alert): boolean => storm !== undefined || sentTo !== undefined;
    const all = [{ name: 'log', send: async (message: AlertMessage) => this.log(message) }, ...channels];
    const reached = (
      await Promise.all(all.map((channel) => this.send(channel, pending.filter(isDue))))
    ).flat();

    const progressOf = (alerts: Alert[] = []): Progress =>
      alerts.filter(isDue).map(({ at, sentTo: earlier = [] }) => {
        const sentTo = [...new Set([...earlier, ...reached])];
        return { at, sentTo, isDone: all.every(({ name }) => sentTo.includes(name)) };
      });
    for (const { alerts, onSent } of this.unstored) onSent(progressOf(alerts));
    await inParallel(this.mail, async (mail) => {
      const { settings, state } = mail;
      const event: SentEvent = {
        type: 'sent',
        alerts: progressOf(state.health.alerts),
        published: await this.publish(mail),
      };
      if (event.alerts.length + event.published.length === 0) return;
      // If this write fails, the next sweep sends the same again.
      await new JobItem(this.host.table, this.host.clock, settings).apply(() => event).catch(() => {});
    });
  }

  /** Resolves to the channel's name if it now has them all. */
  private async send({ name, send }: Channel, alerts: JobAlert[]): Promise<string[]> {
    const due = alerts.filter(({ sentTo }) => !sentTo?.includes(name));
    try {
      if (due.length > 0) await send(composeMessage(due, this.outlets));
      return [name];
    } catch (error) {
      this.fail(`send alerts by ${name}`, error);
      return [];
    }
  }

  private log({ subject, text }: AlertMessage): void {
    this.journal.write(this.clock().at, { level: 'warn', event: 'alert', message: subject, text });
  }

  /** Resolves to the ranges that went out. A long backlog goes out over several sweeps. */
  private async publish({ settings, state }: Mail): Promise<number[]> {
    const { namespace, publish } = this.outlets;
    const done: number[] = [];
    let count = 0;
    try {
      for (const range of state.unpublished ?? []) {
        const outcomes = await this.outcomesIn(range, { settings, state });
        await publish?.(
          outcomes.map((outcome) => ({ namespace, job: settings.name, ...reportOutcome(outcome) })),
        );
        done.push(range.id);
        count += range.count;
        if (count >= MAX_PUBLISHED) break;
      }
    } catch (error) {
      this.fail('put outcomes on EventBridge', error);
    }
    return done;
  }

  private async outcomesIn(range: Unpublished, { settings, state }: Mail): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    for await (const outcome of readHistory(this.host.table, storedName(settings), state, range)) {
      if (outcome.endedAt >= range.since && settings.publishes?.includes(outcome.outcome))
        outcomes.push(outcome);
    }
    return outcomes.reverse();
  }

  private fail(action: string, error: unknown): void {
    if (this.faults.has(action)) return;
    const message = `Could not ${action}, and will try again at every sweep: ${messageOf(error)}`;
    this.faults.set(action, message);
    this.journal.write(this.clock().at, { level: 'error', event: 'fault', message });
  }
}

import { awaitFor } from '../basics/clock';
import { messageOf } from '../basics/errors';
import { inParallel } from '../basics/parallel';
import { markSent } from '../core/alerts';
import type { CatalogEntry } from '../core/catalog';
import type { SentEvent } from '../core/events';
import type { Alert } from '../core/health-record';
import type { JobState } from '../core/state';
import { type Storm, stormAfter } from '../core/storm';
import { type AlertMessage, composeMessage, type JobAlert } from '../report/alert-text';
import type { StoreClock } from '../store/clock';
import type { Channel, Outlets, SweeperScope } from './deployment';
import { publishOutcomes } from './publish';
import type { SweptJob } from './swept-job';

type Unserved = Pick<CatalogEntry, 'settings' | 'health'>;

interface Unsent {
  job: SweptJob;
  state: JobState;
}

/** Delivers the jobs' alerts and outcomes, at least once: it sends first, and then marks what was sent. */
export class AlertSender {
  /** One for each outlet that failed. */
  private readonly faults = new Map<string, string>();
  private readonly unsent: Unsent[] = [];
  private readonly entries: Unserved[] = [];

  constructor(
    private readonly scope: SweeperScope,
    private readonly clock: StoreClock,
    private readonly outlets: Outlets,
    public storm: Storm | undefined,
  ) {}

  collect(job: SweptJob, state: JobState): void {
    if (state.health.alerts || state.unpublished) this.unsent.push({ job, state });
  }

  /** For a job whose state cannot take its alerts. */
  collectFromEntry(entry: Unserved): void {
    if (entry.health?.alerts) this.entries.push(entry);
  }

  /** Resolves to why something could not be delivered, if so. */
  async deliver(withinMs: number): Promise<string | undefined> {
    const inTime = await awaitFor(
      this.scope.host.clock,
      withinMs,
      this.deliverAll().then(() => true),
    );
    const late = inTime ? [] : ['The sweep ran out of time while it sent alerts or outcomes.'];
    return [...this.faults.values(), ...late].join(' ') || undefined;
  }

  private async deliverAll(): Promise<void> {
    const pending = this.pendingAlerts();
    const fresh = pending.filter(({ sentTo }) => !sentTo);
    const storm = fresh.length > 0 ? stormAfter(this.storm, fresh, this.clock().at) : undefined;
    this.storm = storm ?? this.storm;
    // One that some channel has taken is not held back from the others.
    const isDue = ({ sentTo }: Alert): boolean => storm !== undefined || sentTo !== undefined;
    const all = [
      { name: 'log', send: async (message: AlertMessage) => this.log(message) },
      ...this.outlets.channels,
    ];
    const reached = (
      await Promise.all(all.map((channel) => this.send(channel, pending.filter(isDue))))
    ).flat();

    const progressOf = (alerts: Alert[] = []): SentEvent['alerts'] =>
      alerts.filter(isDue).map(({ at, sentTo: earlier = [] }) => {
        const sentTo = [...new Set([...earlier, ...reached])];
        return { at, sentTo, isDone: all.every(({ name }) => sentTo.includes(name)) };
      });
    for (const { health = {} } of this.entries) markSent(health, progressOf(health.alerts));
    await inParallel(this.unsent, async ({ job, state }) => {
      const alerts = progressOf(state.health.alerts);
      const published = await publishOutcomes(
        this.scope.host.table,
        this.outlets,
        job.settings,
        state,
        (error) => this.fail('put outcomes on EventBridge', error),
      );
      // If this write fails, the next sweep sends the same again.
      if (alerts.length + published.length > 0)
        await job.apply({ type: 'sent', alerts, published }).catch(() => {});
      await job.idle();
    });
  }

  private pendingAlerts(): JobAlert[] {
    const inStates = this.unsent
      .toSorted((a, b) => (a.job.settings.name < b.job.settings.name ? -1 : 1))
      .flatMap(({ job, state: { health, pause, open } }) => {
        const about = { job: job.settings.name, pausedFor: pause?.reason, hasOpenItems: open !== undefined };
        return (health.alerts ?? []).map((alert) => ({ ...alert, ...about }));
      });
    const inEntries = this.entries.flatMap(({ settings, health }) =>
      (health?.alerts ?? []).map((alert) => ({ ...alert, job: settings.name })),
    );
    return [...inStates, ...inEntries];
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
    this.scope.journal.write(this.clock().at, { level: 'warn', event: 'alert', message: subject, text });
  }

  private fail(action: string, error: unknown): void {
    if (this.faults.has(action)) return;
    const message = `Could not ${action}, and will try again at every sweep: ${messageOf(error)}`;
    this.faults.set(action, message);
    this.scope.journal.write(this.clock().at, { level: 'error', event: 'fault', message });
  }
}

import type { Effect, EffectOf, JobEvent } from '../core/events';
import type { JobState } from '../core/state';
import { storedName } from '../job/options';
import { leaveLock } from '../locks/job-locks';
import { faultEntry, type Journal } from '../report/journal';
import type { Applied, JobStore } from '../store/job-store';
import type { Snapshot } from '../store/revised-row';
import type { Host } from './host';

/** The caller that applies events to a job: its own function, the sweeper, a client or the test kit. */
export interface Actor extends Pick<Host, 'table' | 'clock' | 'invoke'> {
  /** `undefined` for a job that was removed. */
  functionName?: string;
  sweeperName: string;
  /** A client has none, and its events decide no outcome. */
  journal?: Journal;
  /** Told of an effect that failed. The decision is stored, so that only delays the work. */
  onFault(action: string, error: unknown): void;
  /** By default the job's function is invoked at once, and sets its own timer if it is early. */
  wake?(effect: EffectOf<'wake'>): Promise<void>;
  start?(effect: EffectOf<'start'>): Promise<void>;
  release?(effect: EffectOf<'release'>): Promise<void>;
  watch?(effect: EffectOf<'watch'>, applied: Applied): Promise<void>;
  dispatch?(effect: EffectOf<'dispatch'>, applied: Applied): Promise<void>;
  recount?(effect: EffectOf<'recount'>): Promise<void>;
}

/** Applies events to a job, and carries out every effect of each decision. Nothing else acts on an effect. */
export class Interpreter {
  private readonly wakeUps: Promise<void>[] = [];

  constructor(
    readonly store: JobStore,
    private readonly actor: Actor,
  ) {}

  async apply(event: () => JobEvent, fresh?: Snapshot<JobState>): Promise<Applied> {
    const applied = await this.store.apply(event, fresh);
    const { effects, historyFault, now } = applied;
    const { name: job } = this.store.settings;
    if (historyFault)
      this.actor.journal?.write(now.at, { ...faultEntry('write history rows', historyFault), job });
    // The last two last as long as the work does.
    const rank = ({ type }: Effect): number => ['dispatch', 'recount', 'start', 'watch'].indexOf(type);
    for (const effect of effects.toSorted((a, b) => rank(a) - rank(b))) await this.perform(effect, applied);
    return applied;
  }

  /** Resolves when no request is left in flight, for a sandbox to freeze on. */
  async idle(): Promise<void> {
    await Promise.all([...this.wakeUps, this.store.idle()]);
  }

  private perform(effect: Effect, applied: Applied): Promise<void> | undefined {
    const { actor } = this;
    const { settings } = this.store;
    switch (effect.type) {
      case 'notify':
        return void actor.journal?.report(settings, effect.notice, applied.now.at);
      case 'leave':
        return leaveLock(actor, storedName(settings), effect).catch((error) =>
          actor.onFault('let go of a lock', error),
        );
      case 'nudge':
        return actor
          .invoke(effect.sweeper ?? actor.sweeperName, effect.message)
          .catch((error) => actor.onFault('notify the sweeper', error));
      case 'wake':
        return void this.wake(effect);
      case 'start':
        return (actor.start ?? cannot)(effect);
      case 'release':
        return (actor.release ?? cannot)(effect);
      case 'watch':
        return (actor.watch ?? cannot)(effect, applied);
      case 'dispatch':
        return (actor.dispatch ?? cannot)(effect, applied).catch((error) =>
          actor.onFault('look for scheduled items', error),
        );
      case 'recount':
        return (actor.recount ?? cannot)(effect).catch((error) =>
          actor.onFault('count the open items', error),
        );
      default:
        return effect satisfies never;
    }
  }

  /** It goes alongside other work, since the next tick may be due while this one runs. */
  private wake(effect: EffectOf<'wake'>): void {
    const { functionName, invoke, wake, onFault } = this.actor;
    if (functionName === undefined) return;
    const sending = wake ? wake(effect) : invoke(functionName, effect.message);
    this.wakeUps.push(sending.catch((error) => onFault('wake the job', error)));
  }
}

function cannot({ type }: Effect): never {
  throw new Error(`Only a job's own function can carry out the effect '${type}'.`);
}

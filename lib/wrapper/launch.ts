import { HOUR, MINUTE } from '../basics/time';
import type { Sighting } from '../core/events';
import { storedText } from '../core/limits';
import { failed } from '../core/retry';
import type { LaunchAway, Result } from '../core/state';
import type { Service } from '../executors/launch/service';
import type { Remote } from './remote';

/** ECS may forget a token, and a task, an hour after the task has stopped. */
const FORGETS_MS = HOUR;
const REPEAT_FOR_MS = 50 * MINUTE;
/** Until a request can no longer take effect: its sender's minute, then the five for which its signature holds. */
const IN_FLIGHT_MS = 6 * MINUTE;
const NOT_VISIBLE_YET_MS = 5 * MINUTE;

/** Starts a task or an execution once, and follows it until AWS says that it has ended. */
export class Launch implements Remote {
  private arn?: string;

  constructor(
    private readonly service: Service,
    private readonly away: LaunchAway,
    private readonly wasStopped: boolean,
    private readonly now: number,
  ) {
    this.arn = away.arn;
  }

  async look(): Promise<Sighting> {
    const { service, away, wasStopped, now } = this;
    const { request, givenUp, since = now, seenAt = since } = away;
    if (!this.arn && givenUp) this.arn = await service.find(request);
    const { arn } = this;
    if (!arn) return givenUp && now - givenUp.at >= IN_FLIGHT_MS ? { result: this.neverFound(givenUp) } : {};

    const state = await service.describe(request, arn, { wasStopped, now });
    if (state === 'running') return { away: { arn, seenAt: now } };
    if (state !== 'missing') return { result: state };
    if (now - seenAt > FORGETS_MS)
      return {
        result: { ...failed('crashed', 'It has ended, but AWS no longer knows how.'), work: { arn } },
      };
    if (now - seenAt > NOT_VISIBLE_YET_MS) throw new Error(`AWS does not know of ${arn}.`);
    return { away: { arn } };
  }

  async steer(isStopping: boolean): Promise<Sighting> {
    const { service, arn, now } = this;
    const { request, givenUp, since = now } = this.away;
    if (arn && isStopping) await service.stop(request, arn);
    if (arn || givenUp) return {};
    if (isStopping || now - since > REPEAT_FOR_MS) return { away: { givenUp: { at: now } } };
    const reply = await service.start(request);
    // A refusal says nothing of another call with the same token, so it is not yet the end.
    return {
      away:
        'arn' in reply
          ? { arn: reply.arn, seenAt: now }
          : { givenUp: { at: now, error: storedText(reply.refusal) } },
    };
  }

  private neverFound({ at, error }: NonNullable<LaunchAway['givenUp']>): Result {
    if (error !== undefined) return failed('failed', error);
    if (at - (this.away.since ?? at) <= REPEAT_FOR_MS) return { kind: 'cancelled' };
    return failed(
      'crashed',
      'No request to start it was answered. Nothing is running now, but it may have run.',
    );
  }
}

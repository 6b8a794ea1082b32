import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import type { OnetickClient } from '../client/client';
import type { RequestedRun } from '../client/operations';
import { tickLabel } from '../core/tick';
import { type ActionReply, type ActionRequest, basisOf } from './action';
import { MAX_WORK_MS } from './lists';

/** To send one request twice has the effect of sending it once. */
export async function perform(shared: OnetickClient, given: unknown, operator: string): Promise<ActionReply> {
  const request: ActionRequest = Object(given);
  const isText = Object.values(request).every((value) => typeof value === 'string');
  if (!isText || !request.job || !/^\d{4}-[\d:.TZ-]{1,30}#\w{8,40}$/.test(request.id))
    throw new InputError('That is not an action of this page. Reload it.');
  // A run's reply has its tick, which its idempotency key gives again.
  if (request.type !== 'run' && (await shared.hasDone(request.job, request.id)))
    return { message: 'That is done.' };
  const status = await shared.job(request.job);
  if (request.type === 'cancel' && !request.tick && !status.scheduled?.isRunning)
    return { message: 'No item is running. Nothing was cancelled.' };
  const basis = basisOf(request, status);
  if (basis && basis !== request.basis)
    throw new InputError(
      `Nothing was done, since ${request.job} has changed after this question. Go back, and look again.`,
    );
  const warnings: string[] = [];
  const client = shared.as({
    operator,
    requestId: request.id,
    onWarning: (message) => warnings.push(message),
  });
  const reply = await carryOut(client, request);
  return { ...reply, message: [reply.message, ...warnings].join(' ') };
}

async function carryOut(client: OnetickClient, request: ActionRequest): Promise<ActionReply> {
  const { job } = request;
  const idempotencyKey = `page ${request.id}`;
  // The page may have been shown the key masked, and then sends its id.
  const given = ('item' in request && request.item) || '';
  const found = 'item' in request ? await client.lookUp(job, given) : undefined;
  const key = found?.key ?? given;
  switch (request.type) {
    case 'run':
      return requested('The run', await client.run(job, { whilePaused: true, idempotencyKey }));
    case 'redo': {
      const which = request.item === undefined ? { failed: true } : { keys: [key] };
      return requested('The redo', await client.run(job, { ...which, idempotencyKey }));
    }
    case 'dismiss': {
      const which = request.item === undefined ? { all: true } : { keys: [key] };
      return requested('The dismissal', await client.requestDismissal(job, which, idempotencyKey));
    }
    case 'pause':
      await client.pause(job, { for: request.for?.trim() || undefined, reason: request.reason || undefined });
      return { message: `${job} is paused.` };
    case 'resume':
      return { message: `${job} ${(await client.resume(job)).wasPaused ? 'is resumed' : 'is not paused'}.` };
    case 'cancel': {
      const { ticks, hasScheduled, busyUntil } = await client.cancel(job, { tick: request.tick });
      if (ticks.length === 0 && !hasScheduled)
        return { message: 'That run had ended already. Nothing was cancelled.' };
      return {
        message: busyUntil
          ? `Its endpoint may be at work, so it ends at ${busyUntil}.`
          : 'It is being cancelled.',
      };
    }
    case 'abort':
      if (found?.fence !== Number(request.fence))
        return { message: 'That attempt had ended already. Nothing was cancelled.' };
      await client.cancelAttempt(job, key, found.fence);
      return { message: 'It is being cancelled.' };
    case 'forget':
      if (found?.isUnnamed)
        throw new InputError('Look the key up by its whole text, and forget it from there.');
      await client.forget(job, { keys: [key], signal: AbortSignal.timeout(MAX_WORK_MS) }).catch((error) => {
        if (error?.name !== 'TimeoutError') throw error;
        throw new InputError(
          'It is unscheduled, and not yet wholly erased. Confirm again, or for a large table use `onetick forget`.',
        );
      });
      return { message: 'It is forgotten.' };
    case 'unschedule': {
      const isKnown = found && !found.isUnnamed;
      const calledAt = Number(request.calledAt);
      const result = isKnown ? await client.unscheduleIfUnchanged(job, key, calledAt) : undefined;
      if (!result?.earlier) return { message: `${quote(key)} has nothing scheduled.` };
      const what =
        result.earlier === 'replaced' ? 'is unscheduled' : 'had started already. Nothing more of it will';
      return { message: `${quote(key)} ${what}.` };
    }
    default:
      throw new InputError('That is not an action of this page. Reload it.');
  }
}

function requested(noun: string, { tick, waitedFor }: RequestedRun): ActionReply {
  return {
    tick,
    message: `${noun} is requested${waitedFor ? `, and follows the open run ${tickLabel(waitedFor)}` : ''}.`,
  };
}

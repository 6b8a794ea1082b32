// One checker for each promise. They judge from the jobs' own records and the writes that the table took.

import assert from 'node:assert/strict';
import { MINUTE, parseDuration, SECOND } from '../../lib/basics/time';
import { isFromSchedule, tickKey, tickTime } from '../../lib/core/tick';
import { toDates } from '../../lib/core/window';
import { PASSWORD } from './job-code';
import { START } from './world';

function groupBy(list, keyOf) {
  const groups = new Map();
  for (const entry of list) groups.set(keyOf(entry), [...(groups.get(keyOf(entry)) ?? []), entry]);
  return groups;
}

function* pairs(list) {
  for (let index = 1; index < list.length; index++) yield [list[index - 1], list[index]];
}

const hasSeconds = ({ schedule }) => /^@every|^(\S+ ){5}\S+$/.test(schedule);
const tickOf = ({ stored }) => tickKey(stored.run.tick);

export const CHECKERS = {
  '1 no overlap'({ executions, options }) {
    for (const [name, group] of groupBy(executions, ({ job }) => options.get(job).lock ?? job)) {
      for (const [a, b] of pairs(group))
        assert(a.to <= b.from, `${name}: fence ${b.fence} started while ${a.fence} ran`);
    }
  },

  'a lock has one holder'({ executions, items, holdings, options }) {
    const isLocked = ({ job }) => options.get(job).lock;
    const others = holdings.filter(({ execution }) => !execution || !isLocked(execution));
    const spans = [...executions.filter(isLocked), ...others].sort((a, b) => a.from - b.from || a.to - b.to);
    for (const [a, b] of pairs(spans))
      assert(a.to <= b.from, `the lock was taken at ${b.from}, while it was held`);
    for (const item of items.filter(isLocked))
      assert(
        !spans.some(({ from, to }) => from < item.to && item.from < to),
        `the lock was taken while item ${item.key} ran`,
      );
    for (const [a, b] of pairs(others))
      assert(a.fence < b.fence, `the lock's fence ${b.fence} follows ${a.fence}`);
  },

  '2 once per tick'({ executions, options }) {
    const scheduled = executions.filter(({ trigger }) => trigger !== 'backfill');
    for (const [key, group] of groupBy(scheduled, (each) => `${tickOf(each)} ${each.idempotencyKey}`)) {
      const attempts =
        1 +
        [...pairs(group)].filter(([a, b]) => a.returned !== 'continued' || a.attempt !== b.attempt).length;
      assert(attempts <= 1 + options.get(group[0].job).retries, `${key} had ${attempts} attempts`);
      for (const [a, b] of pairs(group)) assert.deepEqual(a.window, b.window, `${key} changed its window`);
    }
    for (const { job, idempotencyKey, stored, from } of executions.filter(({ stored }) => stored.run.repeats))
      assert(
        executions.some((earlier) => earlier.job === job && earlier.isKeyed && earlier.from < from),
        `${idempotencyKey} was repeated by ${tickOf({ stored })}, though it used no key`,
      );
  },

  '3 nothing silent'({ world, histories, changes, executions, watchedFrom, watchedUntil, probe, options }) {
    for (const [job, history] of histories) {
      const outcomes = new Map(history.map((outcome) => [outcome.tick, outcome]));
      assert.equal(outcomes.size, history.length, `${job} lists a tick twice`);
      const fired = world.fired.filter((tick) => tick.job === job);
      const writes = world.writes.filter((write) => write.job === job);
      // The sweeper infers nothing from a schedule that has been replaced, or that it has not yet seen.
      const isUnwatched = (at) =>
        changes.some(
          (change) =>
            change.job === job && change.change.overlap === undefined && at < change.at + 9 * MINUTE,
        );
      const arrived = new Set(
        writes.flatMap(({ after }) =>
          [...after.waiting, ...(after.run ? [after.run.tick] : [])].map(tickKey),
        ),
      );
      // The due times of a rate are unknown, so only those that arrived can be accounted for.
      const due = (
        String(options.get(job).schedule).startsWith('rate') && !options.get(job).startAt ? [] : fired
      )
        .filter(
          ({ at }) =>
            at > watchedFrom + (hasSeconds(options.get(job)) ? 3 * MINUTE : 0) &&
            at < watchedUntil &&
            !isUnwatched(at),
        )
        .map(tickKey);
      const settling = writes.flatMap(({ after }) => (after.settling ?? []).map(tickKey));
      for (const key of [...due, ...arrived, ...settling])
        assert(outcomes.has(key), `${job}: tick ${key} has no outcome`);

      for (const decided of writes
        .flatMap(({ after }) => after.outbox)
        .filter(({ outcome }) => outcome !== 'missed')) {
        const { outcome, endedAt } = outcomes.get(decided.tick) ?? {};
        assert(
          outcome === decided.outcome && endedAt === decided.endedAt,
          `${job}: tick ${decided.tick} ended twice`,
        );
      }
      for (const { tick, outcome, reason, holder, fence, redo } of history) {
        const isReal =
          tick.includes('#') || tickTime(tick) === probe || fired.some(({ at }) => at === tickTime(tick));
        // A cron that covers a rate may deliver what has just become a due time.
        assert(
          isReal || (options.get(job).startAt && isUnwatched(tickTime(tick))),
          `${job}: tick ${tick} was invented`,
        );
        if (reason === 'overlap')
          assert(arrived.has(holder?.tick), `${job}: the skip of ${tick} names no run`);
        if (reason === 'superseded' || reason === 'backlog-full')
          assert(holder, `${job}: the skip of ${tick} names no holder`);
        const ran = executions.filter((execution) => execution.job === job && tickOf(execution) === tick);
        if (outcome === 'succeeded' && !redo)
          assert(
            ran.some((run) => run.fence === fence && run.returned === 'done'),
            `${job}: ${tick} did not succeed`,
          );
        if (reason === 'declined' && fence)
          assert(
            ran.some((run) => run.returned === 'declined'),
            `${job}: ${tick} did not decline`,
          );
        else if (outcome === 'skipped' || outcome === 'missed')
          assert.equal(
            ran.filter(({ stored }) => !stored.run.repeats).length,
            0,
            `${job}: ${tick} is ${outcome}, but ran`,
          );
      }
    }
  },

  '4 rescheduled means run'({ world, histories, options, changes }) {
    for (const [job, history] of histories) {
      const writes = world.writes.filter((write) => write.job === job);
      const granted = new Set(writes.flatMap(({ after }) => (after.run ? tickKey(after.run.tick) : [])));
      const { overlap, maxDelay } = options.get(job);
      const keepsAll = overlap === 'reschedule' && !changes.some((change) => change.job === job);
      for (const key of new Set(writes.flatMap(({ after }) => after.waiting.map(tickKey)))) {
        const { outcome, reason, endedAt } = history.find(({ tick }) => tick === key) ?? {};
        const isExcused =
          outcome === 'cancelled' ||
          (reason === 'declined' && options.get(job).after) ||
          (reason === 'expired' && endedAt - tickTime(key) >= parseDuration(maxDelay)) ||
          (reason === 'paused' && options.get(job).catchUp && !keepsAll) ||
          (reason === 'superseded' && (!keepsAll || key.includes('#')));
        assert(granted.has(key) || isExcused, `${job}: the waiting tick ${key} never got the lease`);
      }
    }
  },

  '5 windows tile'({ histories, executions }) {
    for (const [job, history] of histories) {
      const done = history.flatMap((outcome) => {
        const { tick, fence, window, repeated, input, redo } = outcome;
        const isDone = (outcome.outcome === 'succeeded' || outcome.items) && input === undefined && !redo;
        const { window: given, stored } =
          executions.find((run) => run.job === job && run.fence === fence) ?? {};
        // An outcome of format 2 does not say whether it is a rerun.
        if (!isDone || (outcome.trigger === 'backfill' && !stored.run.tick.uncovered)) return repeated ?? [];
        assert.deepEqual(given, toDates(window), `${job}: ${tick} was given another window`);
        return [...(repeated ? [repeated] : []), { tick, window }];
      });
      let end = 0;
      const inOrder = done.toSorted(
        (a, b) => a.window.to - b.window.to || (a.window.from ?? 0) - (b.window.from ?? 0),
      );
      for (const { tick, window } of inOrder) {
        assert.equal(
          window.from ?? 0,
          end,
          `${job}: the window of ${tick} does not start where the last ended`,
        );
        assert(window.to >= end, `${job}: the window of ${tick} runs backwards`);
        end = window.to;
      }
    }
  },

  '6 fences only rise'({ world, executions }) {
    for (const [job, group] of groupBy(executions, ({ job }) => job)) {
      for (const [a, b] of pairs(group))
        assert(a.fence < b.fence, `${job}: fence ${b.fence} follows ${a.fence}`);
    }
    for (const { job, before, after, process, at } of world.writes) {
      assert(after.fence >= (before?.fence ?? 0), `${job}: the stored fence fell`);
      const isStale = executions.some((run) => run.process === process && run.fence < before?.fence);
      const isLive = before?.lease && !before.lease.leftover && at < before.lease.expiresAt - 5 * SECOND;
      const holding = ({ lease, run, covered }) =>
        JSON.stringify([lease, run?.tick, run?.checkpoint, covered?.tick]);
      if (isStale && isLive)
        assert.equal(holding(after), holding(before), `${job}: a stale holder changed the item`);
    }
  },

  '7 no wedge'({ histories, live, probe }) {
    for (const job of live) {
      const outcome = histories.get(job).find(({ tick }) => tick === tickKey({ at: probe }));
      assert.equal(outcome?.outcome, 'succeeded', `${job} did not run once the faults had stopped`);
    }
  },

  '8 store time'({ world }) {
    for (const { job, before, after, process, at } of world.writes) {
      if (after.lease?.owner === before?.lease?.owner) continue;
      const marginMs = after.lease && after.lease.expiresAt - process.deadline;
      if (after.lease)
        assert(
          marginMs > 5 * SECOND && marginMs < MINUTE,
          `${job}: a lease ends ${marginMs} ms after its holder's deadline`,
        );
      const holder =
        before?.lease &&
        world.writes.find((write) => write.after.lease?.owner === before.lease.owner).process;
      if (holder && holder !== process)
        assert(at > before.lease.expiresAt - 2 * SECOND, `${job}: a live lease was taken`);
    }
  },

  '9 fail closed'({ world, executions }) {
    for (const { job, fence, stored, process, from } of executions.filter(({ task }) => !task)) {
      const grant = world.writes.find((write) => write.job === job && write.after.fence === fence);
      const holds = grant?.process === process && stored.fence === fence && stored.lease?.expiresAt > from;
      assert(holds, `${job}: code ran at fence ${fence} with no lease in the store`);
    }
  },

  '10 a run ends whole'({ world, executions }) {
    for (const { job, stored, to, fence } of executions.filter(({ child }) => child)) {
      const isItsLease = ({ lease }) => lease?.owner === stored.lease?.owner;
      const release = world.writes.find(
        (write) => write.job === job && write.before && isItsLease(write.before) && !isItsLease(write.after),
      );
      assert(
        !release || to <= release.at,
        `${job}: the work of fence ${fence} outlived its lease or its outcome`,
      );
    }
  },

  '11 no starvation'({ world }) {
    // The release pays no heed to the line.
    for (const { before, after, at } of world.lockWrites) {
      const owner = after.holding?.owner;
      if (after.fence === before?.fence || owner === before?.holding?.owner) continue;
      const first = before?.line?.find(({ expiresAt }) => expiresAt > at + 5 * SECOND);
      const place = before?.line?.findIndex((each) => each.owner === owner) ?? -1;
      assert(
        !first || (place >= 0 && place <= before.line.indexOf(first)),
        `${owner} overtook ${first?.owner}`,
      );
    }
  },

  'a tick runs only after the jobs that it waits for'({ world, executions, options, changes, histories }) {
    for (const { job, stored, upstream, window } of changes.length > 0 ? [] : executions) {
      const { at, trigger } = stored.run.tick;
      if (!options.get(job).after || !isFromSchedule({ trigger })) continue;
      const needed = world.fired.findLast((tick) => tick.job === 'a' && tick.at <= at)?.at;
      const doneThrough = upstream.covered && tickTime(upstream.covered.tick);
      const isDeclined = histories
        .get('a')
        .some(({ tick, reason }) => reason === 'declined' && tickTime(tick) === needed);
      assert(+window.to <= (upstream.covered?.end ?? 0), `${job} had a window beyond that of a`);
      assert(
        needed === undefined || doneThrough >= needed || isDeclined,
        `${job} ran its tick ${at} before a had done ${needed}`,
      );
    }
  },

  'work that runs elsewhere starts once, and is owned until it ends'({ world, executions }) {
    for (const [name, [{ job, fence, stored, from, to }, again]] of groupBy(
      executions.filter(({ task }) => task),
      (task) => task.name,
    )) {
      assert(!again, `${name} was started twice`);
      assert(stored.run?.away && stored.fence === fence, `${name} was started with no run to own it`);
      const closed = world.writes.find(
        (write) => write.job === job && write.at > from && !write.after.run?.away,
      );
      assert(!(closed?.at < to), `${job} was freed while ${name} ran`);
    }
  },

  '12 each item once'({ world, items, executions, options, histories, readsWindow }) {
    for (const [id, group] of groupBy(
      items,
      (item) => `${item.run?.away?.listing.id} ${item.idempotencyKey}`,
    )) {
      assert(group.length <= 1 + options.get(group[0].job).retries, `${id} had ${group.length} attempts`);
      for (const [a, b] of pairs(group)) assert.deepEqual(a.window, b.window, `${id} changed its window`);
    }
    for (const [id, group] of groupBy(items, ({ job, key }) => `job#${job}#key#${key}`)) {
      const writesOf = ({ fence }) =>
        world.keyWrites.filter((write) => write.pk === id && write.fence === fence);
      // After it has repeated a window, an item is pending again.
      const succeeded = (item) => ['succeeded', 'pending'].includes(writesOf(item)[0]?.last.outcome);
      const wasDismissed = (a, b) =>
        world.writes.some(
          ({ at, after }) => a.to <= at && at <= b.from && after.run?.tick.redo?.action === 'dismiss',
        );
      for (const [a, b] of pairs(group))
        assert(a.to <= b.from && a.fence < b.fence, `${id} overlapped itself`);
      for (const [a, b] of pairs(group.filter(({ isPartial }) => !isPartial)))
        if (readsWindow && !wasDismissed(a, b))
          assert.deepEqual(
            b.window.from,
            succeeded(a) && +a.window.to ? a.window.to : a.window.from,
            `the windows of ${id} do not tile`,
          );
      assert(
        group.filter(succeeded).every(({ returned }) => returned),
        `${id} did not succeed`,
      );
    }
    for (const item of items) {
      const { job, from, to } = item;
      const beside = [...items, ...executions].filter(
        (other) => other.job === job && other.from <= from && from < other.to,
      );
      assert(
        beside.length <= options.get(job).fanOut.concurrency,
        `${job} had ${beside.length} items under way`,
      );
      const closed = world.writes.find(
        (write) => write.job === job && write.at >= from && !write.after.run?.away,
      );
      assert(item.run?.away && !(closed?.at < to), `${job}: item ${item.key} ran outside its run`);
    }
    for (const [job, history] of histories) {
      for (const { tick, items: counts } of history.filter((each) => each.items)) {
        const won = world.keyWrites.filter(
          ({ pk, last }) =>
            pk.startsWith(`job#${job}#`) && last.listing === counts.id && last.outcome === 'succeeded',
        );
        const returned = items.filter((item) => item.returned && item.run?.away?.listing.id === counts.id);
        assert(counts.succeeded <= returned.length, `${job}: ${tick} counts items that did not succeed`);
        if (readsWindow) assert.equal(counts.succeeded, won.length, `${job}: ${tick} miscounts its items`);
      }
    }
  },

  'a rate bounds starts'({ items, options }) {
    for (const [job, group] of groupBy(items, ({ job }) => job)) {
      const [count, period] = options.get(job).fanOut.rate?.replace('/s', '/1s').split('/') ?? [];
      for (const [index, { from }] of count ? group.slice(count).entries() : [])
        assert(from - group[index].from >= parseDuration(period), `${job} passed its rate at ${from}`);
    }
  },

  '13 trouble is told'({ world, changes }) {
    const isBad = ({ outcome }) => ['failed', 'timed-out', 'crashed'].includes(outcome);
    // One write to history that fails is on record, and counts only if it recurs.
    const isUnhealthy = ({ health, open }) =>
      open || health.faults?.some(({ level, kind }) => level === 'unhealthy' && kind !== 'history');
    // The release stores no alert.
    for (const [index, { job, before, after, at }] of world.writes.entries()) {
      const isNew = ({ tick }) => !before?.outbox.some((earlier) => earlier.tick === tick);
      const isChanged = changes.some((change) => change.job === job) || at > world.disabledAt;
      if (isChanged || !after.outbox.filter(isNew).some(isBad)) continue;
      assert(isUnhealthy(after), `${job} failed at ${at}, and is not shown as unhealthy`);
      // A pause only puts the alert off, unless a run mends the job first.
      const later = world.writes.slice(index).filter((write) => write.job === job);
      const free = later.find((write) => !write.after.pause || write.after.pause.by === 'failure');
      // One write may record several outcomes.
      const isMended = (write) =>
        write.after.outbox.some(
          ({ tick, outcome, reason }) =>
            (outcome === 'succeeded' || reason === 'declined') &&
            !write.before?.outbox.some((each) => each.tick === tick),
        );
      if (!free || free.at > world.disabledAt) continue;
      if (!isUnhealthy(free.after)) {
        assert(
          later.slice(0, later.indexOf(free) + 1).some(isMended),
          `a pause erased the failure of ${job} at ${at}`,
        );
        continue;
      }
      assert.equal(free.after.health.told?.type, 'unhealthy', `${job} failed at ${at}, and has no alert`);
      // The item's own times are estimates, which may be seconds out.
      const cause = world.writes.find(
        (write) => write.job === job && write.after.health.told?.at === free.after.health.told.at,
      );
      for (const channel of ['topic', 'webhook']) {
        const told = world.posted[channel].filter(
          ({ text }) => text.includes(`${job} is unhealthy`) || new RegExp(`Also.*\\b${job}\\b`).test(text),
        );
        assert(
          told.some((message) => message.at >= cause.at),
          `${job} failed at ${at}, and nobody was told by ${channel}`,
        );
      }
    }
  },

  '16 on time'({ world, options, allowedDelayMs }) {
    for (const [job, writes] of allowedDelayMs ? groupBy(world.writes, ({ job }) => job) : []) {
      const { settle, after: dependencies } = options.get(job);
      const settleMs = parseDuration(settle);
      const settledAt = ({ at }) => Math.ceil((at + settleMs) / SECOND) * SECOND;
      for (const [{ after: state, at: from }, { at: to }] of pairs([...writes, { at: world.time.now }])) {
        const { run, waiting, settling, pause, hold } = state;
        const mayStart = !run && !pause && !hold && !dependencies;
        const times = [...settling, ...(mayStart ? waiting : [])].map(settledAt);
        if (run?.phase.name === 'waiting') times.push(run.phase.at);
        const dueAt = Math.max(from, Math.min(...times));
        assert(to <= dueAt + allowedDelayMs, `${job}: work that was due at ${dueAt} waited until ${to}`);
      }
      const seenAt = ({ at }) => writes.find(({ after }) => after.newest >= at)?.at;
      // The first delivery may come after a minute, and be a minute late.
      const planned = world.fired.filter((tick) => tick.job === job && tick.at > START + 2 * MINUTE);
      for (const tick of hasSeconds(options.get(job)) ? planned : [])
        if (settledAt(tick) + allowedDelayMs < world.disabledAt)
          assert(seenAt(tick) <= settledAt(tick) + allowedDelayMs, `${job}: its tick ${tick.at} was late`);
    }
  },

  'wake-ups do not run away'({ world, executions }) {
    const wakeUps = world.invocations.filter(({ event }) => event.type === 'wake').length;
    const reasons = world.writes.length + executions.length + (2 * (world.time.now - START)) / MINUTE;
    assert(wakeUps <= 4 * reasons, `there were ${wakeUps} wake-ups`);
  },

  '17 no secret is repeated'({ world, histories }) {
    const shown = [
      world.writes.map(({ after }) => after),
      [...histories.values()],
      world.posted,
      world.lines,
    ];
    assert(!JSON.stringify(shown).includes(PASSWORD), 'a password was stored, logged or sent');
  },

  'an outcome that a rule asks for is published'({ world, histories }) {
    for (const { settings } of world.manifest.jobs) {
      const published = world.posted.events
        .filter(({ job }) => job === settings.name)
        .map(({ tick, outcome }) => `${tick} ${outcome}`);
      const asked = settings.publishes ? histories.get(settings.name) : [];
      assert(settings.publishes || published.length === 0, `${settings.name} published unasked`);
      for (const { tick, outcome } of asked)
        assert(published.includes(`${tick} ${outcome}`), `${settings.name}: ${tick} was not published`);
    }
  },

  'a run starts only once its window has settled'({ executions, options }) {
    for (const { job, window, from } of executions) {
      const settleMs = parseDuration(options.get(job).settle);
      const isEmpty = +window.from === +window.to;
      // DynamoDB's nodes may be 1.5 s ahead.
      assert(isEmpty || settleMs === 0 || from >= +window.to + settleMs - 1500, `${job} started early`);
    }
  },

  'everything settles'({ unsettled }) {
    assert.deepEqual(unsettled, [], 'jobs are still busy long after the faults stopped');
  },

  'an event runs job code once at most'({ executions }) {
    const judged = executions.filter(({ task }) => !task);
    for (const [requestId, group] of groupBy(judged, ({ process }) => process.requestId)) {
      assert.equal(group.length, 1, `the redelivery of request ${requestId} ran job code again`);
    }
  },
};

import { inParallel } from '../../basics/parallel';
import { floorTo, MINUTE, SECOND } from '../../basics/time';
import type { WorkedEvent } from '../../core/events';
import { takenThrough } from '../../core/items/dispatch';
import { type Group, type GroupState, nameOf, POLL_MS, turnAtOf } from '../../core/items/group';
import { BEHIND_AFTER_MS } from '../../core/items/health';
import { dueTimeOf } from '../../core/items/key';
import { hashOf } from '../../core/items/listing';
import { storedName } from '../../job/options';
import { DueIndex, IDLE_GROUPS } from '../../store/due-index';
import { DuePicker, type DueStart } from './due-picker';
import type { KeyNews, Picker } from './feed';
import type { Worker } from './worker';

/** A group that falls due while the workers are busy with others is seen within this long. */
const FRESH_MS = SECOND / 2;
/** After this many steps that gave no work, a later dispatch sees to what is left. */
const MAX_MISSES = 8;
/** The index may lag this far behind the worker's own turns. */
const REMEMBERED_MS = 5 * SECOND;
const GROUPS_AT_ONCE = 25;

interface Entry {
  id: string;
  at: number;
}

interface Turn {
  group: Group;
  picker: DuePicker;
  /** For each key that was taken: when it is next due in this group. */
  times: Map<string, number>;
  hasWorked: boolean;
  hasClaimed: boolean;
}

/** Gives the groups that are due a turn each, longest waiting first. A turn is a share of one claim. */
export class GroupPicker implements Picker {
  private line: Entry[];
  /** Named by a client, so they are looked at whatever their records say. */
  private readonly named: Set<string>;
  /** The groups that have had a turn, and their new places. Those with a picker are still due. */
  private readonly served = new Map<string, { at: number; picker?: DuePicker }>();
  private turns: Turn[] = [];
  private readonly turnOfKey = new Map<string, Turn>();
  private readAt = 0;
  private hasMore: boolean;
  private misses = 0;
  private toldBehindAt = 0;

  constructor(
    private readonly worker: Worker,
    { groups = [], hasMore = false }: DueStart,
  ) {
    this.named = new Set(groups);
    this.line = groups.map((id) => ({ id, at: 0 }));
    this.hasMore = hasMore;
    if (!hasMore && groups.length > 0) this.readAt = this.now;
  }

  get hasLeftSome(): boolean {
    return this.hasGroups && (this.line.length > 0 || this.hasMore);
  }

  get waitMs(): number {
    const { now, through, line } = this;
    if (!this.hasGroups || through < now) return Infinity;
    const isAsked = this.worker.check.state.scheduled?.hasDue && now - this.readAt > FRESH_MS;
    if (isAsked) return 0;
    if (this.misses > MAX_MISSES) return Infinity;
    const firstAt = Math.min(...line.map(({ at }) => at));
    return this.hasMore ? 0 : Math.max(0, firstAt - now);
  }

  async take(count: number): Promise<string[]> {
    const isDue = ({ at }: Entry): boolean => at <= this.now;
    if (this.now - this.readAt > FRESH_MS || (this.hasMore && !this.line.some(isDue))) await this.read(count);
    const entries = this.line.filter(isDue).slice(0, count);
    this.line = this.line.filter((entry) => !entries.includes(entry));
    this.misses++;
    this.turnOfKey.clear();
    await this.worker.groups.read(entries.map(({ id }) => id));
    await inParallel(entries, ({ id }) => this.begin(id), GROUPS_AT_ONCE);

    const turns = entries.flatMap(({ id }) => this.turns.find(({ group }) => group.id === id) ?? []);
    const share = Math.ceil(count / turns.length);
    await inParallel(turns, (turn) => this.takeKeys(turn, share), GROUPS_AT_ONCE);
    // A claim may be cut short, so every group's first key comes before any second one.
    const places = turns.flatMap(({ times }) => [...times.keys()].map((id, place) => ({ id, place })));
    return places.sort((a, b) => a.place - b.place).map(({ id }) => id);
  }

  groupOf(id: string): Group | undefined {
    return this.turnOfKey.get(id)?.group;
  }

  noteKey(id: string, news: KeyNews): void {
    const turn = this.turnOfKey.get(id);
    const { scheduled } = news.state ?? {};
    if (!turn) return;
    turn.picker.noteKey(id, news);
    turn.times.set(id, (scheduled?.group?.id === turn.group.id && dueTimeOf(scheduled)) || Infinity);
    turn.hasClaimed ||= news.hasChanged;
    // Or it was moved to a later time, as to wait for its window to settle.
    turn.hasWorked ||= news.hasEnded || (news.hasChanged && (turn.times.get(id) ?? 0) > this.now);
    if (news.hasChanged) this.misses = 0;
  }

  async endTurns(exceptKey = ''): Promise<Pick<WorkedEvent, 'nextAt' | 'behind'>> {
    const kept = this.turnOfKey.get(exceptKey);
    const ending = this.turns.filter((turn) => turn !== kept);
    this.turns = this.turns.filter((turn) => turn === kept);
    const news: Pick<WorkedEvent, 'nextAt' | 'behind'> = {};
    const end = async (turn: Turn): Promise<void> => {
      const state = await this.end(turn);
      const { dueAt = Infinity, heldUntil = 0 } = state;
      if (dueAt < Infinity) news.nextAt = Math.min(news.nextAt ?? Infinity, turnAtOf(state) ?? 0);
      const since = Math.max(dueAt, heldUntil);
      if (this.now - since < BEHIND_AFTER_MS || this.now - this.toldBehindAt < MINUTE) return;
      news.behind = { group: nameOf(state), since };
      this.toldBehindAt = this.now;
    };
    await inParallel(ending, end, GROUPS_AT_ONCE);
    return news;
  }

  private get now(): number {
    return this.worker.lane.clock().at;
  }

  private get hasGroups(): boolean {
    return this.worker.check.state.scheduled?.hasGroups === true;
  }

  private get through(): number {
    const { check, scope, lane } = this.worker;
    return takenThrough(check.state, scope.job.settings, lane.clock());
  }

  /** The index lags, so the group's own record says whether its turn has come. */
  private async begin(id: string): Promise<void> {
    const { worker, served } = this;
    const { host, job } = worker.scope;
    const { picker: kept } = served.get(id) ?? {};
    served.set(id, { at: this.now });
    const state = worker.groups.stateOf(id);
    if (!state) return;
    const isNamed = this.named.delete(id);
    const at = turnAtOf({ ...state, servedAt: 0, ...(isNamed && { dueAt: 0 }) }) ?? Infinity;
    if (at > this.now) return this.requeue(id, at);
    const group = { id, name: state.name, clearedAt: state.clearedAt };
    if (!(await worker.groups.enter(group))) return;
    const index = DueIndex.ofKeysIn(host.table, storedName(job.settings), id);
    const readers = Math.min(worker.laneCount, job.settings.fanOut?.groupConcurrency ?? Infinity);
    const picker = kept ?? new DuePicker(worker, index, {}, readers);
    this.turns.push({ group, picker, times: new Map(), hasWorked: false, hasClaimed: false });
  }

  private async takeKeys(turn: Turn, count: number): Promise<void> {
    for (const id of await turn.picker.take(count)) {
      // A key that has changed its group may be in the index twice.
      turn.times.set(id, this.now);
      this.turnOfKey.set(id, turn);
    }
  }

  private async end({ group, picker, times, hasWorked, hasClaimed }: Turn): Promise<GroupState> {
    const nextAt = Math.min(picker.leftAt, ...times.values());
    // If the index could not be read, nothing is known of the group's keys.
    const look = picker.readAt > 0 ? { at: picker.readAt, nextAt, hasWorked } : undefined;
    const state = await this.worker.groups.leave(group, look);
    const turnAt = state.dueAt === undefined ? Infinity : (turnAtOf(state) ?? Infinity);
    // One whose keys were given back unstarted keeps its place.
    const at = Math.max(turnAt, hasWorked ? this.now : hasClaimed ? 0 : this.now + POLL_MS);
    // What it has read lacks the keys that this turn has moved.
    const hasMoved = [...times.values()].some((time) => time < Infinity);
    this.requeue(group.id, at, hasMoved ? undefined : picker);
    return state;
  }

  private requeue(id: string, at: number, picker?: DuePicker): void {
    if (at >= this.through + POLL_MS) return;
    this.served.set(id, { at, picker });
    this.line = [...this.line.filter((entry) => entry.id !== id), { id, at }];
  }

  /** Of the groups that have waited about as long, a lane takes its own first, so that workers seldom race for one. */
  private async read(count: number): Promise<void> {
    const { scope, lane, laneCount } = this.worker;
    const { served, through, now } = this;
    const index = DueIndex.ofGroups(scope.host.table, storedName(scope.job.settings));
    const perShard = Math.min(Math.max(4, count * laneCount) * 2 ** this.misses, 1000);
    const { keys, knownUntil } = await index.first(perShard);
    for (const [id, { at }] of served) if (now - at > REMEMBERED_MS) served.delete(id);
    const kept = this.line.filter(({ id }) => served.has(id) || this.named.has(id));
    const due = new Map(
      [...keys.filter(({ at }) => at < through), ...kept].map((entry) => [entry.id, entry]),
    );
    const ranked = [...due.values()].map(({ id, at, ...entry }) => {
      const own = served.get(id)?.at;
      const isIdle = 'shard' in entry && entry.shard === IDLE_GROUPS;
      const isOthers = Math.floor(hashOf(id) / index.shards.length) % laneCount !== lane.index;
      const place = own ?? floorTo(at, SECOND) + (isOthers ? scope.host.clock.random() : 0);
      return { id, at: Math.max(at, own ?? 0), place: place + (isIdle ? MINUTE : 0), isOthers };
    });
    ranked.sort((a, b) => a.place - b.place);
    // Other lanes will have come to theirs by the time that it has done its own.
    const ownCount = ranked.findIndex(({ isOthers }) => isOthers);
    this.line = ranked.slice(0, Math.max(count, ownCount < 0 ? Infinity : ownCount));
    this.hasMore = knownUntil < through || this.line.length < ranked.length;
    this.readAt = now;
  }
}

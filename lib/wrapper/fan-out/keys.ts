import { type ItemResult, isFinal, type Listed } from '../../core/fan-out/item-result';
import {
  type BatchRun,
  beginItem,
  endItem,
  type KeyState,
  LOST,
  mayExpire,
  needsRecord,
  resultIn,
  type Step,
} from '../../core/fan-out/key';
import type { ItemStore } from '../../store/fan-out';
import type { Snapshot } from '../../store/revised-row';
import type { CallEnd } from '../call-code';
import type { HeldLane } from './held-lane';

const NEW_KEY: KeyState = { fence: 0 };

/** The records of a batch's keys. Each is read with the others, and written once for an attempt at most, after it. */
export class Keys {
  highestFence = 0;
  private readonly rows = new Map<string, Snapshot<KeyState>>();

  constructor(
    private readonly lane: HeldLane,
    private readonly store: ItemStore,
  ) {}

  get isEmpty(): boolean {
    return this.rows.size === 0;
  }

  async read(items: Listed[]): Promise<void> {
    const keys = items.map(({ key }) => key);
    for (const [key, row] of await this.store.readKeys(keys, this.lane.clock)) {
      this.rows.set(key, row);
      this.highestFence = Math.max(this.highestFence, row.state?.fence ?? 0);
    }
  }

  /** What to do with a claimed item. It writes nothing. */
  stepFor(item: Listed, run: BatchRun, fence: number): Step {
    return beginItem(this.rows.get(item.key)?.state ?? NEW_KEY, item, run, this.facts(fence)).step;
  }

  /** For an item that is not to run. */
  mark(item: Listed, run: BatchRun): Promise<ItemResult> {
    return this.update(item, run, (stored = NEW_KEY) => {
      const { state, step } = beginItem(stored, item, run, this.facts(stored.fence));
      return step.kind === 'rest' ? { write: state, result: step.result } : { result: item.result };
    });
  }

  /** `run` is as it was when the attempt began. If the key has this fence already, the attempt has been ended. */
  end(item: Listed, run: BatchRun, fence: number, ending: CallEnd): Promise<ItemResult> {
    const uses = run.uses ?? ending.usage;
    return this.update(item, { ...run, uses }, (stored) => {
      if (stored && stored.fence >= fence) return { result: resultIn(stored, run.listing) };
      const facts = this.facts(fence);
      const { state = NEW_KEY, step } = beginItem(
        stored ?? NEW_KEY,
        item,
        { ...run, action: undefined },
        facts,
      );
      if (step.kind === 'rest') return { result: isFinal(step.result) ? step.result : item.result };
      const after = endItem(state, item, run, ending, facts.now, facts.random);
      return {
        write: ending.survived || needsRecord(stored, after, uses) ? after : undefined,
        result: resultIn(after, run.listing),
      };
    });
  }

  endLost(item: Listed, run: BatchRun, fence: number): Promise<ItemResult> {
    return this.end(item, run, fence, { result: LOST, usage: run.uses });
  }

  private facts(fence: number): Parameters<typeof beginItem>[3] {
    return { fence, now: this.lane.clock(), random: this.lane.context.host.clock.random() };
  }

  private async update(
    { key }: Listed,
    run: BatchRun,
    rule: (stored?: KeyState) => { write?: KeyState; result: ItemResult },
  ): Promise<ItemResult> {
    const { away, onFault } = this.lane.context;
    const { result, snapshot } = await this.store.key(key).update(
      (stored) => {
        const change = rule(stored);
        return {
          ...change,
          deleteAfter: change.write && mayExpire(change.write, run) ? away.listing.expiresAt : undefined,
        };
      },
      { patient: true, from: this.rows.get(key), onFault },
    );
    this.rows.set(key, snapshot);
    return result;
  }
}

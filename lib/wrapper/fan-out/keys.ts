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
import { idOfKey } from '../../core/fan-out/listing';
import { storedName } from '../../job/options';
import { KeyStore } from '../../store/key-store';
import type { Snapshot } from '../../store/revised-row';
import type { CallEnd } from '../call-code';
import type { HeldLane } from './held-lane';

const NEW_KEY: KeyState = { fence: 0 };

/** The records of a batch's keys. Each is read with the others, and written after an attempt, if it needs a record. */
export class Keys {
  highestFence = 0;
  private readonly rows = new Map<string, Snapshot<KeyState>>();
  private readonly store: KeyStore;

  constructor(private readonly lane: HeldLane) {
    const { host, settings } = lane.context;
    this.store = new KeyStore(host.table, host.clock, storedName(settings));
  }

  get isEmpty(): boolean {
    return this.rows.size === 0;
  }

  async read(items: Listed[]): Promise<void> {
    const keys = [...new Set(items.map(({ key }) => key))];
    const rows = await this.store.read(keys.map(idOfKey), this.lane.clock);
    for (const [index, row] of rows.entries()) this.keep(keys[index] as string, row);
  }

  /** What to do with a claimed item. One that is to run is written first only if it `marks` its key as in use. */
  async begin(item: Listed, run: BatchRun, fence: number, marks: boolean): Promise<Step> {
    const rule = (stored = NEW_KEY): { write?: KeyState; result: Step } => {
      const { state, step } = beginItem(stored, item, run, this.facts(fence));
      // A scheduled item has run since the claim was made. The next claim has a higher fence.
      if (step.kind === 'run' && stored.fence >= fence)
        return { result: { kind: 'rest', result: { ...item.result, retryAt: 0 } } };
      return { write: state, result: step };
    };
    const { result: step } = rule(this.rows.get(item.key)?.state);
    return step.kind === 'run' && !marks ? step : this.update(item, run, rule);
  }

  /** For an item that is not to run. */
  mark(item: Listed, run: BatchRun): Promise<ItemResult> {
    return this.update(item, run, (stored = NEW_KEY) => {
      const { state, step } = beginItem(stored, item, run, this.facts(stored.fence));
      return step.kind === 'rest' ? { write: state, result: step.result } : { result: item.result };
    });
  }

  /** `run` is as it was when the attempt began. If the key has this fence already, the attempt was marked or has been ended. */
  end(item: Listed, run: BatchRun, fence: number, ending: CallEnd): Promise<ItemResult> {
    const uses = run.uses ?? ending.usage;
    return this.update(item, { ...run, uses }, (stored) => {
      const facts = this.facts(fence);
      if (stored?.fence === fence && resultIn(stored, run.listing).outcome === 'running') {
        const write = endItem(stored, item, run, ending, facts.now, facts.random);
        return { write, result: resultIn(write, run.listing) };
      }
      if (stored && stored.fence >= fence) return { result: resultIn(stored, run.listing) };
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

  private keep(key: string, row: Snapshot<KeyState>): void {
    this.rows.set(key, row);
    this.highestFence = Math.max(this.highestFence, row.state?.fence ?? 0);
  }

  private async update<Result>(
    { key }: Listed,
    run: BatchRun,
    rule: (stored?: KeyState) => { write?: KeyState; result: Result },
  ): Promise<Result> {
    const { away, onFault } = this.lane.context;
    const { result, snapshot } = await this.store.row(idOfKey(key)).update(
      (stored) => {
        const change = rule(stored);
        return {
          ...change,
          deleteAfter: change.write && mayExpire(change.write, run.uses) ? away.listing.expiresAt : undefined,
        };
      },
      { patient: true, from: this.rows.get(key), onFault },
    );
    this.keep(key, snapshot);
    return result;
  }
}

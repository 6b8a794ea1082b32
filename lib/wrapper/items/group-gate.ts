import { type Group, type GroupLook, type GroupState, hasSlot } from '../../core/items/group';
import { GroupStore } from '../../store/group-store';
import type { JobScope } from '../job-scope';
import type { HeldLane } from './held-lane';

/** A worker's way in and out of groups. A slot is its lane's lease, so `groupConcurrency` holds if the worker dies. */
export class GroupGate {
  private readonly store: GroupStore;

  constructor(
    private readonly scope: JobScope,
    private readonly lane: HeldLane,
  ) {
    this.store = new GroupStore(scope.host.table, scope.host.clock, scope.job.settings);
  }

  read(ids: string[]): Promise<void> {
    return this.store.read(ids, this.lane.clock);
  }

  /** As last read or written. */
  stateOf(id: string): GroupState | undefined {
    return this.store.stateOf(id);
  }

  isDelayed({ id }: Group): boolean {
    return (this.stateOf(id)?.heldUntil ?? 0) > this.lane.clock().at;
  }

  /** Says whether the group had room. */
  async enter(group: Group): Promise<boolean> {
    const { lease } = this.lane;
    if (this.scope.job.settings.fanOut?.groupConcurrency === undefined) return true;
    return hasSlot(await this.store.apply(group, { type: 'enter', lease }, { patient: true }), lease.owner);
  }

  leave(group: Group, look?: GroupLook): Promise<GroupState> {
    return this.store.apply(group, { type: 'leave', owner: this.lane.lease.owner, look }, { patient: true });
  }

  async delay(group: Group, forMs: number): Promise<void> {
    await this.store.apply(group, { type: 'delay', until: this.lane.clock().at + forMs }, { patient: true });
  }
}

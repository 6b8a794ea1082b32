// What `forget` does with each kind of row.

import { isDeepStrictEqual } from 'node:util';
import type { Group } from '../core/items/group';
import type { KeyState } from '../core/items/key';
import { keyOfBatch } from '../core/items/listing';
import type { OpenBatch } from '../core/items/open';
import { ERASED, type Eraser } from '../store/eraser';
import { actionPartition, groupKey, keyPartition } from '../store/format';
import { OpenItemStore } from '../store/open-items';
import { editRow } from '../store/revised-row';
import { keyText, type Row } from '../store/table';
import type { RemoteJob } from './remote-job';

const ERASED_ENTRY = JSON.stringify([ERASED, null]);

export class ForgetPass {
  readonly changed = new Set<string>();
  /** It has closed an open item. */
  hasClosed = false;
  /** A run that is open has listed one of the keys, under this id. */
  openListing?: number;
  private readonly name: string;
  private readonly open: OpenItemStore;
  private readonly groupRows = new Map<string, Row>();

  static async isOpen(job: RemoteJob, listing: number): Promise<boolean> {
    const { run, fence } = (await job.read()).state;
    return run !== undefined && listing === (run.away?.kind === 'items' ? run.away.listing.id : fence);
  }

  /** It adds the keys of `group` to the eraser as it finds them. */
  constructor(
    private readonly job: RemoteJob,
    private readonly eraser: Eraser,
    /** The ids of the keys' groups. One that has another key is taken out. */
    private readonly groups: Set<string>,
    private readonly group?: Group,
  ) {
    this.name = job.storedName;
    this.open = new OpenItemStore(job.backend.table, job.backend.clock, this.name);
  }

  /** The records of the groups that have no other key. */
  get emptyGroups(): Row[] {
    return [...this.groups].flatMap((id) => this.groupRows.get(id) ?? []);
  }

  async take(row: Row): Promise<void> {
    const { eraser, name } = this;
    const batch = this.open.batchOf(row);
    if (row.sk === 'key') this.takeKey(row);
    else if (row.sk === 'group') this.takeGroup(row);
    else if (batch && eraser.ids.has(keyOfBatch(batch) ?? '')) await this.remove(row);
    else if (batch && row.sk === 'open') await this.close(batch, row);
    else if (row.sk === 'items') await this.eraseEntries(row);
    else if (row.pk === actionPartition(name) && eraser.isInList(String(row.detail ?? '')))
      await this.edit(row, (action) => ({ ...action, detail: ERASED }));
    // An error in a batch's results is another key's own.
    else if (row.sk !== 'results') await this.edit(row, (stored) => eraser.erase(stored));
  }

  private takeKey(row: Row): void {
    const { group } = (row as Partial<KeyState>).scheduled ?? {};
    const id = row.pk.slice(keyPartition(this.name, '').length);
    if (group && group.id === this.group?.id) this.eraser.add(id, group.key ? JSON.parse(group.key) : id);
    else if (group && !this.eraser.ids.has(id)) this.groups.delete(group.id);
  }

  private takeGroup(row: Row): void {
    const id = row.pk.slice(groupKey(this.name, '').pk.length);
    if (this.groups.has(id)) this.groupRows.set(id, row);
  }

  private async remove(row: Row): Promise<void> {
    await this.job.backend.table.delete(row);
    this.changed.add(keyText(row));
    this.hasClosed = true;
  }

  private async close(batch: string, row: Row): Promise<void> {
    if (!(row as Row & OpenBatch).items.some(({ entry }) => this.eraser.has(entry))) return;
    await this.open.close(batch, [...this.eraser.ids]);
    this.changed.add(keyText(row));
    this.hasClosed = true;
  }

  /** The results first, since only the entries tell whose they are. */
  private async eraseEntries(row: Row): Promise<void> {
    const { eraser, job } = this;
    const entries = row.entries as string[];
    const positions = entries.flatMap((entry, position) =>
      entry !== ERASED_ENTRY && eraser.has(entry) ? position : [],
    );
    if (positions.length === 0) return;
    const listing = Number(row.pk.split('#')[2]);
    if (await ForgetPass.isOpen(job, listing)) {
      this.openListing = listing;
      return;
    }
    const [results] = await job.backend.table.getMany([{ pk: row.pk, sk: 'results' }]);
    if (results) await this.edit(results, (stored) => eraser.eraseResults(stored, positions));
    await this.edit(row, (stored) => ({
      ...stored,
      entries: (stored.entries as string[]).map((entry) => (eraser.has(entry) ? ERASED_ENTRY : entry)),
    }));
  }

  private async edit(row: Row, change: (row: Row) => Row): Promise<void> {
    if (isDeepStrictEqual(change(row), row)) return;
    await editRow(this.job.backend.table, this.job.backend.clock, row, change);
    this.changed.add(keyText(row));
  }
}

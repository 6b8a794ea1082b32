import { SECOND } from '../basics/time';
import { type Catalog, readCatalog } from '../store/catalog';
import type { Table } from '../store/table';
import type { Backend } from './backend';

const LIFE_MS = 5 * SECOND;

/** Lets one read of the catalog serve a burst of calls. */
export class CachedCatalog {
  private cached?: { catalog: Promise<Catalog>; atMs: number };

  constructor(private readonly backend: () => Backend<Table>) {}

  async read(): Promise<Catalog> {
    const { clock, table } = this.backend();
    if (!this.cached || clock.monotonicMs() - this.cached.atMs > LIFE_MS)
      this.cached = { catalog: readCatalog(table), atMs: clock.monotonicMs() };
    let isReady = false;
    try {
      const catalog = await this.cached.catalog;
      isReady = catalog.entries.length > 0 && !catalog.isEarlier;
      return catalog;
    } finally {
      // A sweep may change that at any moment.
      if (!isReady) this.cached = undefined;
    }
  }
}

import { setTimeout } from 'node:timers/promises';
import { type Continuation, type JobContext, job } from 'onetick';

const PAGES = 30;
const PAGE_MS = 400;
/** Time for one more page and its save, even when both are slow. */
const RESERVE_MS = 5000;

interface Progress {
  nextPage: number;
}

/**
 * It outlasts one invocation, so it continues in another. Under `npm start` it outlasts its
 * interval too, and since a warm cache needs no second warming, those ticks are skipped.
 */
@job({ name: 'cache-warmer', schedule: '* * * * *', overlap: 'skip', timeout: '10s', retries: 1 })
export class CacheWarmer {
  async run(ctx: JobContext<Progress>): Promise<Continuation | undefined> {
    for (let page = ctx.progress?.nextPage ?? 0; page < PAGES; page++) {
      if (ctx.remainingMs() < RESERVE_MS) return ctx.continue({ nextPage: page });
      await this.warm(page, ctx.signal);
      // A retry starts from here, not from the first page.
      await ctx.save({ nextPage: page + 1 });
    }
    ctx.log.info(`warmed ${PAGES} pages`);
    return undefined;
  }

  /** Stands in for a slow request to your origin. */
  async warm(_page: number, signal: AbortSignal): Promise<void> {
    await setTimeout(PAGE_MS, undefined, { signal });
  }
}

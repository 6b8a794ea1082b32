import { readFileSync } from 'node:fs';
import { job } from 'onetick';

export * from '../../../lambdas/booking-reminder';
export * from '../../../lambdas/cache-warmer';
export * from '../../../lambdas/ledger-rollup';
export * from '../../../lambdas/repo-mirror';
export * from '../../../lambdas/sales-feed';
export * from '../../../lambdas/tenant-invoices';

/** Reports whether the sandbox shows each of the marks by which onetick finds a job's processes. */
@job({ name: 'smoke-marks' })
export class Marks {
  run() {
    const read = (file: string) => readFileSync(`/proc/${process.pid}/${file}`, 'utf8');
    return {
      limit: /resident set +\d{16}/.test(read('limits')),
      variable: read('environ').includes('ONETICK_MARK_'),
    };
  }
}

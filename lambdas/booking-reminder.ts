import { type ItemContext, job } from 'onetick';

interface Booking {
  guest: string;
}

/**
 * It has no schedule of its own. Your application schedules an item for each booking, and so can you:
 * onetick schedule booking-reminder --key booking-1 --item '{"guest":"guest-1"}' --in 10s
 */
@job({ name: 'booking-reminder', retries: 3, fanOut: { concurrency: 5 } })
export class BookingReminder {
  each({ guest }: Booking, { key, log }: ItemContext): void {
    // Stands in for a call to your mail provider, which would take ctx.idempotencyKey.
    log.info(`reminded ${guest} of ${key}`);
  }
}

import { randomInt } from 'node:crypto';
import { PutCommand } from '@aws-sdk/lib-dynamodb';
import { type JobContext, job } from 'onetick';
import { openLedger } from './ledger';

/** Makes up sales, so that the roll-up has rows to sum. */
@job({ name: 'sales-feed', schedule: '*/5 * * * *', timeout: '30s' })
export class SalesFeed {
  readonly #ledger = openLedger();

  async run({ log }: JobContext): Promise<void> {
    const { client, TableName } = this.#ledger;
    const sale = { kind: 'sale', at: new Date().toISOString(), cents: randomInt(100, 10_000) };
    await client.send(new PutCommand({ TableName, Item: sale }));
    log.debug('booked a sale', sale);
  }
}

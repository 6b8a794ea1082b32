// The same item code for onetick and for its peer. `work(id)` does one item.

export const ITEM_CODE = {
  empty: 'const work = (_id) => {};',
  fetch: `const work = async (id) => (await fetch(process.env.API + '/' + id, { signal: AbortSignal.timeout(30_000) })).json();`,
  pg: `import pg from 'pg';
    const pool = new pg.Pool({ connectionString: process.env.DATABASE });
    const work = (id) => pool.query('SELECT id FROM "Sale" WHERE id = $1', [id]);`,
  prisma: `import { PrismaPg } from '@prisma/adapter-pg'; import { PrismaClient } from '@prisma/client';
    const db = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.DATABASE }) });
    const work = (id) => db.sale.findUnique({ where: { id } });`,
  sdk: `import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
    const client = new SQSClient({ endpoint: process.env.API, md5: false, useQueueUrlAsEndpoint: false });
    const work = (id) => client.send(new SendMessageCommand({ QueueUrl: process.env.API, MessageBody: String(id) }));`,
};

/** A bare SQS handler behind Powertools idempotency, and a plain handler for any other event. It is built as a job is. */
export const peerOf = (code) => `${code}
  import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
  import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';
  import { job } from 'onetick';
  const persistenceStore = new DynamoDBPersistenceLayer({ tableName: process.env.ONETICK_TABLE ?? 'none', keyAttr: 'pk', sortKeyAttr: 'sk' });
  const config = new IdempotencyConfig({ eventKeyJmesPath: 'body' });
  const each = makeIdempotent(async ({ body }) => void (await work(Number(body))), { persistenceStore, config });
  @job({ name: 'peer' })
  export class Peer { run() {} }
  export async function handler({ Records }, context) {
    if (!Records) return void (await work(1));
    config.registerLambdaContext(context);
    for (const record of Records) await each(record);
  }`;

export const jobOf = (code, concurrency, first = '') => `${code}
  import { job } from 'onetick';
  function* count() { for (let index = 0; index < Number(process.env.ITEMS); index++) yield index; }
  @job({ name: 'items', schedule: 'rate(1 hour)', timeout: '10m', fanOut: { concurrency: ${concurrency} } })
  export class Items {
    run(ctx) { return ctx.fanOut(count(), { key: (key) => key }); }
    async each(id, ctx) { ${first}; await work(id); }
  }`;

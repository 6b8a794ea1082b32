import { setMaxListeners } from 'node:events';
import type { ItemQueue } from '../aws/item-queue';
import type { Clock } from '../basics/clock';
import type { QueueRecord, QueueReply } from '../wrapper/fan-out/records';

/** SQS takes a moment too. By then the sender's sandbox is free for the message, which saves starting one. */
const DELIVERY_MS = 30;

/** Stands in for a FIFO queue and Lambda's event source: each group has one message in flight. */
export class FifoSource implements ItemQueue {
  private readonly groups = new Map<string, QueueRecord[]>();
  private readonly handedBack = new Map<string, number>();
  private readonly stopped = new AbortController();
  private count = 0;

  constructor(
    private readonly clock: Pick<Clock, 'sleep' | 'monotonicMs'>,
    private readonly visibilityMs: () => number,
    /** Resolves to `undefined` if the invocation fails. */
    private readonly invoke: (event: object) => Promise<QueueReply | undefined>,
  ) {
    setMaxListeners(0, this.stopped.signal);
  }

  async send(messages: Parameters<ItemQueue['send']>[0]): Promise<void> {
    for (const { group, body } of messages) {
      const id = String(this.count++);
      const record = { messageId: id, receiptHandle: id, body: JSON.stringify(body) };
      if (this.groups.get(group)?.push(record)) continue;
      this.groups.set(group, [record]);
      void this.serve(group);
    }
  }

  async handBack(receipt: string, inMs: number): Promise<void> {
    this.handedBack.set(receipt, this.clock.monotonicMs() + inMs);
  }

  stop(): void {
    this.stopped.abort();
  }

  private async serve(group: string): Promise<void> {
    const records = this.groups.get(group) ?? [];
    let visibleAtMs = this.clock.monotonicMs() + DELIVERY_MS;
    while (await this.clock.sleep(visibleAtMs - this.clock.monotonicMs(), this.stopped.signal)) {
      const [record] = records;
      if (!record) break;
      const hiddenUntilMs = this.clock.monotonicMs() + this.visibilityMs();
      const reply = await this.invoke({ Records: [{ ...record, eventSource: 'aws:sqs' }] });
      const isDone = reply?.batchItemFailures.length === 0;
      if (isDone) records.shift();
      visibleAtMs = isDone ? 0 : (this.handedBack.get(record.receiptHandle) ?? hiddenUntilMs);
      this.handedBack.delete(record.receiptHandle);
    }
    this.groups.delete(group);
  }
}

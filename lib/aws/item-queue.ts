/** A job's FIFO queue. */
export interface ItemQueue {
  send(messages: { group: string; body: object }[]): Promise<void>;
  /** Makes a received message visible again after this long. */
  handBack(receipt: string, inMs: number): Promise<void>;
}

/** Most jobs have no queue, and most invocations do not use it, so the client is loaded only when it is needed. */
export function lazyQueue(url: string, endpoint?: string): ItemQueue {
  let queue: ItemQueue | undefined;
  const load = async (): Promise<ItemQueue> => {
    queue ??= (await import('./sqs.js')).sqsQueue(url, endpoint);
    return queue;
  };
  return {
    send: async (messages) => (await load()).send(messages),
    handBack: async (receipt, inMs) => (await load()).handBack(receipt, inMs),
  };
}

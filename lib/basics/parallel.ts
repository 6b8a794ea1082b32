const WIDTH = 8;

/** Works through the entries a few at a time. Nothing is left running when it settles. */
export async function inParallel<Value>(
  entries: Value[],
  work: (entry: Value) => Promise<void>,
  width = WIDTH,
): Promise<void> {
  const queue = entries.values();
  const worker = async (): Promise<void> => {
    for (const entry of queue) await work(entry);
  };
  const results = await Promise.allSettled(Array.from({ length: Math.min(width, entries.length) }, worker));
  const failure = results.find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}

export function chunksOf<Value>(entries: Value[], size: number): Value[][] {
  return Array.from({ length: Math.ceil(entries.length / size) }, (_, index) =>
    entries.slice(index * size, (index + 1) * size),
  );
}

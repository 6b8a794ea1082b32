/**
 * Some faults show only where one feature meets certain mishaps, which chance alone brings together too seldom.
 * So the seeds take these meetings in turn. The rest of a seed stays random, and the other seeds are wholly so.
 */
export function focusOf(seed: number, meetings: string[]) {
  return meetings[seed % 7];
}

/** Seeded choices, from splitmix32. */
export function dice(seed: number) {
  let state = seed >>> 0;
  const next = () => {
    state = (state + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  };
  return {
    next,
    chance: (probability: number) => next() < probability,
    between: (min: number, max: number) => Math.floor(min + next() * (max - min + 1)),
    pick: <T>(choices: readonly T[]) => choices[Math.floor(next() * choices.length)] as T,
    shuffled: <T>(list: T[]) =>
      list
        .map((value) => ({ value, rank: next() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ value }) => value),
  };
}

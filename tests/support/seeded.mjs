/** Choices that are the same on every run. */
export function seeded(seed) {
  let state = seed;
  /** A whole number below `bound`. */
  const below = (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
  return {
    below,
    pick: (...choices) => choices[below(choices.length)],
    times: (count, make) => Array.from({ length: count }, (_, index) => make(index)),
  };
}

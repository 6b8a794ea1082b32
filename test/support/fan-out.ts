export const numbers = (count) => Array.from({ length: count }, (_, index) => index);
export const fanOutOf = (count, each, options = {}) => ({
  options: { name: 'job', schedule: '1 0 * * *', fanOut: { concurrency: 4 }, ...options },
  run: (ctx) => ctx.fanOut(numbers(count), { key: (item) => item }),
  each,
});

import { expect, test } from 'vitest';
import { keyFilter } from '../../lib/core/items/listing';

test('a key is new once, however far the filter has grown since', () => {
  const isNew = keyFilter();
  const keys = Array.from({ length: 70_000 }, (_, index) => `key-${index}`);
  expect([keys.every(isNew), keys.some(isNew)]).toEqual([true, false]);
});

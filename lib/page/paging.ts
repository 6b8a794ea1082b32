// The server and the browser share it.
import { clamp } from '../basics/time';

export const PAGE_LENGTH = 50;

export interface Paged<Row> {
  rows: Row[];
  /** The position of the first of them, from 0. */
  first: number;
  total: number;
  page: number;
  hasNext: boolean;
}

/** A page past the end is the last page. */
export function pageOf<Row>(all: Row[], asked: number, length = PAGE_LENGTH): Paged<Row> {
  const page = clamp(asked, 0, Math.max(0, Math.ceil(all.length / length) - 1));
  const first = page * length;
  return {
    rows: all.slice(first, first + length),
    first,
    total: all.length,
    page,
    hasNext: first + length < all.length,
  };
}

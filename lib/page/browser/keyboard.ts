// Working the page with no mouse.
import { go, here } from './route';

const STOPS = 'a.name, a.why, a.mark';

/** For a list of rows. Up and down go from job to job, left and right along one, and `f` to its last bad tick. */
export function moveByKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  const row = target.closest('.row');
  if (!row || event.metaKey || event.ctrlKey || event.altKey) return;
  const stops = [...row.querySelectorAll<HTMLElement>(STOPS)];
  const index = Math.max(0, stops.indexOf(target));
  const before = stops.slice(0, target.matches('.mark') ? index : undefined);
  const next = {
    ArrowDown: row.nextElementSibling?.querySelector<HTMLElement>(STOPS),
    ArrowUp: row.previousElementSibling?.querySelector<HTMLElement>(STOPS),
    ArrowRight: stops[index + 1],
    ArrowLeft: stops.at(index - 1),
    f: before.findLast((stop) => stop.matches('.failed, .missed')),
  }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

/** When the element that has the focus is taken away, it goes to the nearest mark of that track, or else to the nearest heading. */
export function keepFocus(): void {
  let last: { path: HTMLElement[]; left: number } | undefined;
  addEventListener('focusin', (event) => {
    const path = event.composedPath().filter((each) => each instanceof HTMLElement);
    // A question gives the focus back to what asked it.
    if (!path.some((each) => each.matches('dialog')))
      last = { path, left: path[0]?.getBoundingClientRect().left ?? 0 };
  });
  new MutationObserver(() => {
    const { path: [lost, ...around] = [], left = 0 } = last ?? {};
    if (!lost || lost.isConnected || document.activeElement !== document.body) return;
    const parts = around.filter((each) => each.isConnected);
    const distance = (mark: Element): number => Math.abs(mark.getBoundingClientRect().left - left);
    const marks = parts[0]?.matches('.track') ? [...parts[0].querySelectorAll<HTMLElement>('.mark')] : [];
    const next =
      marks.sort((a, b) => distance(a) - distance(b))[0] ??
      parts.map((part) => part.querySelector<HTMLElement>('h2, h3, a.name')).find(Boolean);
    if (next?.matches('h2, h3')) next.tabIndex = -1;
    next?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}

export function takeShortcut(event: KeyboardEvent): void {
  // A key that is held down would answer one question, and then ask the next.
  if (event.repeat && event.key === 'Enter') event.preventDefault();
  if (document.querySelector('dialog')) return;
  if (event.key === 'Escape' && here().tick) go({ of: '', tick: '' });
  if (event.metaKey || event.ctrlKey || event.altKey || (event.target as Element).matches('input, select'))
    return;
  const selector = { '/': 'input', j: 'a.name' }[event.key];
  if (!selector) return;
  event.preventDefault();
  document.querySelector<HTMLElement>(selector)?.focus();
}

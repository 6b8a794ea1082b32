// What a person can ask for on the page. The server and the browser share it.
import type { JobReport } from '../client/job-report';

/** It carries the action as JSON. A header, since a form on another site cannot set one, and no body parser eats it. */
export const ACTION_HEADER = 'onetick-action';

export type Action = { job: string } & (
  | { type: 'run' | 'resume' }
  /** `item` is a key, or its id. With none, it is for all the open items. */
  | { type: 'redo' | 'dismiss'; item?: string }
  | { type: 'pause'; for?: string; reason?: string }
  /** With no tick, it is for the scheduled items that are under way, and any open run. */
  | { type: 'cancel'; tick?: string }
  /** These two name the attempt, and the application's call, that the page showed. */
  | { type: 'abort'; item: string; fence: string }
  | { type: 'unschedule'; item: string; calledAt: string }
  | { type: 'forget'; item: string }
);

/** `id` is made when the question is shown, so a second click repeats it. */
export type ActionRequest = Action & { id: string; basis: string };

/** What the person saw when they were asked, such as the number of open items. If it has changed by the time they confirm, nothing is done. Empty if nothing matters. */
export function basisOf(
  action: Action,
  { openItems, pause, run }: Pick<JobReport, 'openItems' | 'pause' | 'run'>,
): string {
  if (action.type === 'dismiss' && action.item === undefined) return String(openItems?.count ?? '');
  if (action.type === 'resume' || action.type === 'pause') return pause?.since ?? '';
  return action.type === 'cancel' && run && action.tick === run.tick ? 'begun' : '';
}

export interface ActionReply {
  message: string;
  /** The run that was asked for. */
  tick?: string;
}

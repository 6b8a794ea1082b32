// What a person can ask for on the page. The server and the browser share it.

/** It carries the action as JSON. A header, since a form on another site cannot set one, and no body parser eats it. */
export const ACTION_HEADER = 'onetick-action';

export type Action = { job: string } & (
  | { type: 'run' | 'resume' }
  /** `item` is the id of a key. With none, it is for all the open items. */
  | { type: 'redo' | 'dismiss'; item?: string }
  | { type: 'pause'; for?: string; reason?: string }
  /** With no tick, it is for the scheduled items that are under way, and any open run. */
  | { type: 'cancel'; tick?: string }
  | { type: 'unschedule'; item: string }
);

/** `id` is made when the question is shown, so a second click repeats it. */
export type ActionRequest = Action & { id: string };

export interface ActionReply {
  message: string;
  /** The run that was asked for. */
  tick?: string;
}

import type { Away } from '../../core/run-state';
import type { Executor } from '../executor';
import { type Briefing, briefingFor } from './briefing';
import type { Service } from './service';

/** As synth describes the work. Its other fields are the service's own. */
export interface LaunchTarget {
  kind: 'task' | 'execution';
}

/** How the work of this function's job is marked: a task's `startedBy`, or an execution's name. */
export const markPrefix = (functionName: string): string => `${functionName}_`;

/** It starts nothing. It makes the request, which the wrapper stores before anything sends it. */
export function intentExecutor(
  target: LaunchTarget,
  functionName: string,
  loadService: (kind: string) => Promise<Service>,
): Executor {
  return awayExecutor(async (briefing) => {
    // Each attempt has a fence of its own.
    const mark = `${markPrefix(functionName)}${briefing.fence}`;
    const request = (await loadService(target.kind)).requestFor(target as never, mark, briefing);
    return { kind: 'launch', service: target.kind, request: JSON.stringify(request) };
  });
}

/** It offers the run to the user's hosts. */
export function commandExecutor(): Executor {
  return awayExecutor(async (briefing) => ({ kind: 'command', briefing: JSON.stringify(briefing) }));
}

function awayExecutor(awayOf: (briefing: Briefing) => Promise<Away>): Executor {
  return {
    prepare() {},
    start: (assignment) => ({
      finished: Promise.resolve(0),
      quiet: Promise.resolve(),
      stop() {},
      end: async () => ({
        result: { kind: 'away', away: await awayOf(briefingFor(assignment)) },
        killed: [],
        survivors: [],
      }),
    }),
  };
}

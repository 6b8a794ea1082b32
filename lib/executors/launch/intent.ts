import { fromJson } from '../../basics/json';
import type { LaunchAway } from '../../core/state';
import type { Assignment, Executor } from '../executor';
import { briefingOf } from './briefing';
import type { Service } from './service';
import type { ServiceName } from './services';

/** As synth describes the work. Its other fields are the service's own. */
export interface LaunchTarget {
  kind: ServiceName;
}

/** How the work of this function's job is marked: a task's `startedBy`, or an execution's name. */
export const markPrefix = (functionName: string): string => `${functionName}_`;

/** It starts nothing. It makes the request, which the wrapper stores before anything sends it. */
export function intentExecutor(
  target: LaunchTarget,
  functionName: string,
  loadService: (name: string) => Promise<Service>,
): Executor {
  const intentOf = async (assignment: Assignment): Promise<LaunchAway> => {
    const { tick, window, fence, input } = assignment;
    const briefing = briefingOf(
      { ...assignment, trigger: tick.trigger, input: fromJson(input) },
      tick.at,
      window,
    );
    // Each attempt has a fence of its own.
    const mark = `${markPrefix(functionName)}${fence}`;
    const request = (await loadService(target.kind)).requestFor(target as never, mark, briefing);
    return { kind: 'launch', service: target.kind, request: JSON.stringify(request) };
  };
  return {
    prepare() {},
    start: (assignment) => ({
      finished: Promise.resolve(0),
      quiet: Promise.resolve(),
      stop() {},
      end: async () => ({
        result: { kind: 'away', away: await intentOf(assignment) },
        killed: [],
        survivors: [],
      }),
    }),
  };
}

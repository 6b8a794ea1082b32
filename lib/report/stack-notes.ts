/** How a `ScheduledJobs` and its sweeper stand. */
export interface StackReport {
  stack: string;
  sweptAt: string;
  /** Its sweeper has made no full sweep for five minutes. */
  silent: boolean;
  undelivered?: string;
  /** Its jobs that do not run, such as for a name that another stack has. */
  refused: { job: string; reason: string }[];
}

/** What is wrong with it, the same in `status` and on the page. */
export function notesOnStack(
  { stack, sweptAt, silent, undelivered, refused }: StackReport,
  isShared: boolean,
): string[] {
  const reasons = [...new Set(refused.map(({ reason }) => reason))];
  return [
    silent &&
      `The last full sweep was at ${sweptAt}: missed ticks and crashes go unnoticed, and no alert is sent.`,
    undelivered,
    ...reasons.map((reason) => {
      const jobs = refused.filter((each) => each.reason === reason).map(({ job }) => job);
      return `${jobs.join(', ')} cannot run: ${reason}`;
    }),
  ].flatMap((note) => (note ? `${isShared ? `Stack ${stack}: ` : ''}${note}` : []));
}

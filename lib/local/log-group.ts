import type { FilteredLogEvent, FilterLogEventsRequest } from '@aws-sdk/client-cloudwatch-logs';

export const LOCAL_LOG_GROUP = 'local';
const MAX_EVENTS = 50_000;

/** The newest log lines, for `onetick logs`. */
export class LogGroup {
  private readonly events: Required<Omit<FilteredLogEvent, 'ingestionTime'>>[] = [];
  private count = 0;

  add(logStreamName: string, message: string): void {
    this.events.push({
      eventId: String(this.count++).padStart(12, '0'),
      timestamp: Date.now(),
      logStreamName,
      message,
    });
    if (this.events.length > MAX_EVENTS) this.events.splice(0, MAX_EVENTS / 10);
  }

  /** The only pattern it knows is one quoted term. */
  filter(request: FilterLogEventsRequest): FilteredLogEvent[] {
    const {
      logStreamNamePrefix = '',
      startTime = 0,
      endTime = Number.POSITIVE_INFINITY,
      filterPattern = '',
    } = request;
    return this.events.filter(
      ({ logStreamName = '', timestamp = 0, message = '' }) =>
        logStreamName.startsWith(logStreamNamePrefix) &&
        timestamp >= startTime &&
        timestamp <= endTime &&
        message.includes(filterPattern.slice(1, -1)),
    );
  }
}

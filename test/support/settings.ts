import { DEFAULT_HISTORY_RETENTION_MS, settleOptions } from '../../lib/job/settle';

export const NOW = Date.parse('2027-01-01T12:00:00Z');

export function settingsFor(options = {}) {
  return settleOptions(
    [{ name: 'job', schedule: '* * * * *', ...options }],
    DEFAULT_HISTORY_RETENTION_MS,
    NOW,
  ).settings;
}

// What an endpoint's reply means for the run.
import { STATUS_CODES } from 'node:http';
import { decodeHTML } from 'entities/decode';
import { attempt } from '../../basics/errors';
import { DAY, formatDuration, MINUTE, SECOND } from '../../basics/time';
import { MAX_RESULT_BYTES, storedText } from '../../core/limits';
import { failed } from '../../core/retry';
import type { Result } from '../../core/run-state';
import { waitMsOf } from '../../job/errors';

/** No proxy stops waiting for an app sooner than this. */
const PROXY_WAIT_MS = SECOND;
/** An app's own errors are 500s, and so are those of a few proxies that wait for minutes. */
const LONG_PROXY_WAIT_MS = MINUTE;
/** A longer wait would let ticks expire. */
const MAX_RETRY_AFTER_MS = DAY / 2;

export interface Reply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  /** Its start. */
  body: Buffer;
  /** From the connection to the reply's headers. */
  waitedMs: number;
}

/** An error that took a while may be from a proxy that gave up on the app. A conflict over a repeated key is the app saying so itself. */
export function mayBeAtWork({ status, waitedMs }: Reply, isRepeat = false): boolean {
  if (status === 409) return isRepeat;
  return (
    (status >= 500 || status === 408) && waitedMs >= (status === 500 ? LONG_PROXY_WAIT_MS : PROXY_WAIT_MS)
  );
}

export function resultOf(reply: Reply, url: URL): Result {
  const { status, headers } = reply;
  const text = reply.body.toString().trim();
  if (status >= 200 && status < 300) return succeeded(text, status);
  const answered = `${url.host} answered ${status} ${STATUS_CODES[status] ?? ''}`.trim();
  if (status >= 300 && status < 400 && headers.location) {
    const target = attempt(() => new URL(String(headers.location), url).href) ?? headers.location;
    const remedy = 'A redirect is not followed. Give the final URL, or let this request past the login';
    return failed('failed', `${answered}, to ${storedText(String(target), 200)}. ${remedy}.`, false);
  }
  const askedMs = headers['retry-after'] && attempt(() => waitMsOf(String(headers['retry-after']), Infinity));
  const retryAfterMs = askedMs ? Math.min(askedMs, MAX_RETRY_AFTER_MS) : undefined;
  const wait = retryAfterMs ? `, and asks for a wait of ${formatDuration(retryAfterMs)}` : '';
  const said = storedText(/^<.*>/s.test(text) ? textOfPage(text) : text, 16_000).replace(/\s+/g, ' ');
  return { ...failed('failed', storedText(`${answered}${wait}${said ? `: ${said}` : '.'}`)), retryAfterMs };
}

/** Its title, unless that is one word such as "Error". Then all its words. */
function textOfPage(html: string): string {
  const visible = html.replace(/<(style|script|svg)\b.*?(<\/\1>|$)|<!--.*?(-->|$)/gis, ' ');
  const [, title = ''] = /<title[^<>]*>([^<]+)</i.exec(visible) ?? [];
  return decodeHTML(/\S\s+\S/.test(title) ? title : visible.replace(/<[^<>]*>?/g, ' ')).trim();
}

/** 202 is worth a note: the endpoint's work goes on outside the lease. */
function succeeded(text: string, status: number): Result {
  const note = status === 202 ? 'the endpoint answered 202, so its work may not be done yet' : undefined;
  if (text === '') return { kind: 'succeeded', note };
  const value = attempt(() => JSON.parse(text)) === undefined ? JSON.stringify(text) : text;
  if (Buffer.byteLength(value) <= MAX_RESULT_BYTES) return { kind: 'succeeded', value, note };
  return { kind: 'succeeded', note: note ?? `its reply is over ${MAX_RESULT_BYTES} bytes, and was not kept` };
}

// A tracing layer flushes when the handler that it wraps returns, and that is in the wrapper. The job's process must flush for itself.
import { awaitFor, systemClock } from '../../basics/clock';
import { fieldOf } from '../../basics/error-text';
import { SECOND } from '../../basics/time';
import type { Result } from '../../core/run-state';

const FLUSH_MS = 2 * SECOND;
const SPAN_ERROR = 2;

interface Span {
  setStatus(status: { code: number; message: string }): void;
  end(): void;
}

interface Provider {
  getDelegate?(): Provider;
  forceFlush?(): Promise<void>;
  getTracer(name: string): { startActiveSpan<Value>(name: string, work: (span: Span) => Value): Value };
}

/** Every copy of OpenTelemetry's API meets here, so onetick needs none of its own. */
function openTelemetry(): { trace?: Provider; metrics?: Provider } {
  return Object(fieldOf(globalThis, Symbol.for('opentelemetry.js.api.1')));
}

/** For a process that a layer has set tracing up in: gives all of a call's spans one parent. */
export function layerSpan(): (name: string, call: () => Promise<Result>) => Promise<Result> {
  const { trace } = openTelemetry();
  if (!trace) return (_, call) => call();
  return (name, call) =>
    trace.getTracer('onetick').startActiveSpan(name, async (span) => {
      const result = await call();
      if (result.kind === 'failed') span.setStatus({ code: SPAN_ERROR, message: result.failure.error });
      span.end();
      return result;
    });
}

/** `undefined` if there is nothing to flush. A collector that is down fails no run. */
export function flushTraces(): Promise<unknown> | undefined {
  const { trace, metrics } = openTelemetry();
  const sentry = Object.values<{
    defaultCurrentScope?: { getClient(): { flush(): Promise<unknown> } | undefined };
  }>(Object(fieldOf(globalThis, '__SENTRY__')));
  const flushes = [
    ...[trace?.getDelegate?.() ?? trace, metrics].flatMap((provider) =>
      provider ? async () => provider.forceFlush?.() : [],
    ),
    ...sentry.map((carrier) => async () => carrier?.defaultCurrentScope?.getClient()?.flush()),
  ];
  if (flushes.length === 0) return undefined;
  return awaitFor(systemClock, FLUSH_MS, Promise.allSettled(flushes.map((flush) => flush())));
}

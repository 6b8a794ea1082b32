// The manual's recipes, with the real SDKs, PostgreSQL and a collector on loopback.
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { afterAll, expect, test } from 'vitest';
import { listen } from '../../lib/local/loopback';
import { deploy, minutesAgo } from '../support/deployment';
import { startPostgres } from '../support/postgres';
import { projectWithLibraries } from '../support/project';
import { snippetsOf } from '../support/snippets';
import { synthForHere } from '../support/synth';
import { until } from '../support/wait';

const recipe = (library) => snippetsOf('docs/tracing.md').find((code) => code.includes(library));
const postgres = await startPostgres();
afterAll(postgres.stop);

const JOB = `
  import { job } from 'onetick';
  import { Client } from 'pg';
  async function work() {
    const client = new Client(process.env.DATABASE);
    await client.connect();
    await client.query('SELECT now()').finally(() => client.end());
    await (await fetch(process.env.API)).text();
  }
  @job({ name: 'traced', schedule: '* * * * *', settle: '0s', fanOut: { concurrency: 1 } })
  export class Traced {
    async run(ctx) { await work(); return ctx.fanOut(['good', 'bad'], { key: (key) => key }); }
    async each(key) { await work(); if (key === 'bad') throw new Error('on purpose'); }
  }`;

/** From OTLP's JSON or from a Sentry envelope, as pairs of trace and name. */
function spansIn(body) {
  return body
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
    .flatMap((part) => [
      ...(part.resourceSpans ?? []).flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans)),
      ...(part.items ?? []),
      ...(part.transaction && part.spans
        ? [{ ...part.contexts.trace, name: part.transaction }, ...part.spans]
        : []),
    ])
    .flatMap((span) =>
      (span.traceId ?? span.trace_id) && (span.name ?? span.description)
        ? [[span.traceId ?? span.trace_id, span.name ?? span.description]]
        : [],
    );
}

const LAYER = recipe('@opentelemetry')
  .replace(/import type.*|const middleware.*/g, '')
  .replace(/ +trace.getTracer.*/s, '');

test.each([
  ['Sentry', { 'middleware.ts': recipe('@sentry') }, {}],
  ['OpenTelemetry', { 'middleware.ts': recipe('@opentelemetry') }, {}],
  ['a preload, as a layer has', { 'tracing.mjs': LAYER }, { NODE_OPTIONS: '--import ./tracing.mjs' }],
])(
  'with %s, a run and each item is one trace, with its query and its request',
  async (_, files, variables) => {
    const spans = [];
    const collector = await listen(
      createServer(async (request, response) => {
        const body = await buffer(request);
        spans.push(...spansIn(String(request.headers['content-encoding'] ? gunzipSync(body) : body)));
        response.end('{}');
      }),
    );
    const root = projectWithLibraries({ 'lambdas/traced.ts': JOB, ...files });
    const environment = {
      ...variables,
      DATABASE: postgres.urlFor(),
      API: `${collector.url}/api`,
      SENTRY_DSN: `${collector.url.replace('//', '//key@')}/1`,
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    };
    const middleware = 'middleware.ts' in files ? join(root, 'middleware') : undefined;
    const aws = await deploy(synthForHere(root, { middleware, defaults: { environment } }).local);
    try {
      await aws.tick('traced', minutesAgo(1));
      await until(async () => (await aws.history('traced')).length > 0);
      const traces = spans
        .filter(([, name]) => name === 'traced')
        .map(([id]) => spans.flatMap(([its, name]) => (its === id ? name : [])).join());
      expect(traces, aws.output.join('\n')).toEqual(
        Array(3).fill(expect.stringMatching(/(?=.*SELECT)(?=.*GET)/)),
      );
      expect(await aws.history('traced')).toMatchObject([{ items: { succeeded: 1, failed: 1 } }]);
    } finally {
      await Promise.all([aws.stop(), collector.close()]);
    }
  },
);

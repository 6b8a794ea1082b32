// A tracer patches a library as Node loads it, so a traced job ships those libraries whole.

const TRACERS =
  /^(@sentry\/(node|aws-serverless|nestjs)|@opentelemetry\/(instrumentation.*|sdk-node|auto-instrumentations-node)|dd-trace|newrelic|elastic-apm-node)$/;
const OPENTELEMETRY_PLUG_IN = '@opentelemetry/instrumentation-';

/** Clients that Sentry or OpenTelemetry instrument. Node's own `fetch` and `http` need nothing. */
const INSTRUMENTED = new Set(
  [
    'pg postgres mysql mysql2 mariadb tedious oracledb mongodb mongoose cassandra-driver knex sequelize typeorm',
    'redis @redis/client ioredis memcached amqplib kafkajs @grpc/grpc-js graphql dataloader generic-pool',
    '@nestjs/core pino winston bunyan openai @anthropic-ai/sdk @google/genai @langchain/core ai',
  ].flatMap((line) => line.split(' ')),
);

export function isTracer(name: string): boolean {
  return TRACERS.test(name);
}

/** `used` is every package that the job's code leads to. What is preloaded cannot be seen into, and may trace anything. */
export function tracedAmong(used: Set<string>, isPreloaded: boolean): (name: string) => boolean {
  if (!isPreloaded && ![...used].some(isTracer)) return () => false;
  const tracesAws =
    isPreloaded || used.has(`${OPENTELEMETRY_PLUG_IN}aws-sdk`) || used.has('@sentry/aws-serverless');
  return (name) =>
    isTracer(name) ||
    INSTRUMENTED.has(name) ||
    used.has(OPENTELEMETRY_PLUG_IN + name) ||
    (tracesAws && name.startsWith('@aws-sdk/client-'));
}

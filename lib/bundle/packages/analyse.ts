// Finds the packages that would break if they were bundled, and so must be shipped as they are.
import { dirname } from 'node:path';
import { InputError } from '../../basics/errors';
import { quote } from '../../basics/input';
import { codeOf, type ImportedPackage, type ImportGraph } from './graph';
import { dependenciesOf, findPackage, type Package, packageOf } from './installed';

/** Code that looks for files or modules at run time, by where it is installed. */
const NEEDS_ITS_FILES =
  /\b__(dir|file)name\b|import\.meta\.(url|dirname|filename|resolve)|\bcreateRequire\b|\brequire\.resolve\s*\(|(?<![\w$.'"`])require\s*\(\s*[\w$]/;
/** These bundle well, and start faster for it. */
const ALWAYS_BUNDLED = /^(onetick$|@aws-sdk\/|@smithy\/|@aws\/|@aws-crypto\/)/;

export interface Shipment {
  /** What the job's own code imports or names. */
  packages: Package[];
  /** By directory: packages that one imports without declaring them, as Prisma does its generated client. */
  undeclared: Record<string, Package[]>;
  isTraced: boolean;
}

/** By file, since many jobs import one package. */
const usesOwnPath = new Map<string, boolean>();

/** `asked` are the packages that the user has named. */
export function shipmentFor(
  graph: ImportGraph,
  entries: string[],
  asked: string[],
  isPreloaded = false,
): Shipment {
  const own = graph.ownFiles(entries);
  const imported = graph.importedPackages(entries);
  const namesIn = (files: string[]): string[] => [
    ...new Set(files.flatMap((file) => packageOf(file)?.name ?? [])),
  ];
  const isTraced = tracedAmong(new Set(namesIn(imported.flatMap(({ files }) => files))), isPreloaded);
  const traced = imported.filter(({ name, files }) => name !== 'onetick' && namesIn(files).some(isTraced));
  const named = asked.map((name) => requirePackage(name, [...own.map(dirname), graph.root]));
  const fragile = imported.filter(
    ({ name, files }) => !ALWAYS_BUNDLED.test(name) && files.some((file) => breaksIfBundled(file, graph)),
  );
  const shipped = new Map(
    [...named, ...traced, ...fragile].map(({ name, directory }) => [name, { name, directory }]),
  );
  if (shipped.size > 0) for (const plugIn of own.flatMap(plugInsOf)) shipped.set(plugIn.name, plugIn);
  addEntangled(shipped, imported);
  const files = imported.filter(({ name }) => shipped.has(name)).flatMap((each) => each.files);
  return {
    packages: [...shipped.values()].sort((a, b) => (a.name < b.name ? -1 : 1)),
    undeclared: importsBetweenPackages(files, graph),
    isTraced: traced.length > 0,
  };
}

/**
 * A package that is shipped as another's dependency must not be bundled too: two copies would not share their state.
 * Nor may a bundled one be handed another version of what it imports.
 */
function addEntangled(shipped: Map<string, Package>, imported: ImportedPackage[]): void {
  const isOtherVersion = (file: string): boolean => {
    const { name = '', directory } = packageOf(file) ?? {};
    return shipped.has(name) && shipped.get(name)?.directory !== directory;
  };
  for (let size = 0; size < shipped.size; ) {
    size = shipped.size;
    const directories = withDependencies([...shipped.values()]);
    for (const { name, directory, files } of imported) {
      if (!shipped.has(name) && (directories.has(directory) || files.some(isOtherVersion)))
        shipped.set(name, { name, directory });
    }
  }
}

function requirePackage(name: string, folders: string[]): Package {
  const found = folders.map((from) => findPackage(name.trim(), from)).find(Boolean);
  if (found) return found;
  throw new InputError(
    `bundling.nodeModules: ${quote(name)} is not installed. Add it to package.json, and install it.`,
  );
}

function importsBetweenPackages(files: string[], graph: ImportGraph): Shipment['undeclared'] {
  const links: Shipment['undeclared'] = {};
  for (const file of new Set(files)) {
    const { directory = '' } = packageOf(file) ?? {};
    for (const other of graph.importsOf(file).flatMap((each) => packageOf(each) ?? [])) {
      const known = links[directory] ?? [];
      if (other.directory !== directory && !known.some(({ name }) => name === other.name))
        links[directory] = [...known, other];
    }
  }
  return links;
}

function breaksIfBundled(file: string, { incomplete }: ImportGraph): boolean {
  if (ALWAYS_BUNDLED.test(packageOf(file)?.name ?? '')) return false;
  if (incomplete.has(file) || file.endsWith('.node')) return true;
  if (!usesOwnPath.has(file))
    usesOwnPath.set(file, /\.[cm]?js$/.test(file) && NEEDS_ITS_FILES.test(codeOf(file)));
  return usesOwnPath.get(file) === true;
}

/** Installed packages that a file names in an option, as in `target: 'pino-pretty'`. */
function plugInsOf(file: string): Package[] {
  const names = [
    ...codeOf(file).matchAll(
      /\b(?:target|client|driver|dialectModulePath|module|plugin)\s*:\s*['"`]((?:@[\w.-]+\/)?\w[\w.-]*)/g,
    ),
  ];
  return names.flatMap(([, name = '']) => findPackage(name, dirname(file)) ?? []);
}

/** The directories of these packages, and of all that they depend on. */
function withDependencies(packages: Package[]): Set<string> {
  const found = new Map(packages.map((each) => [each.directory, each]));
  for (const owner of found.values()) {
    for (const each of dependenciesOf(owner)) if (!found.has(each.directory)) found.set(each.directory, each);
  }
  return new Set(found.keys());
}

/** A tracer patches a library as Node loads it, so a traced job ships those libraries whole. */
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

/** `used` is every package that the job's code leads to. What is preloaded cannot be seen into, and may trace anything. */
function tracedAmong(used: Set<string>, isPreloaded: boolean): (name: string) => boolean {
  if (!isPreloaded && ![...used].some((name) => TRACERS.test(name))) return () => false;
  const tracesAws =
    isPreloaded || used.has(`${OPENTELEMETRY_PLUG_IN}aws-sdk`) || used.has('@sentry/aws-serverless');
  return (name) =>
    TRACERS.test(name) ||
    INSTRUMENTED.has(name) ||
    used.has(OPENTELEMETRY_PLUG_IN + name) ||
    (tracesAws && name.startsWith('@aws-sdk/client-'));
}

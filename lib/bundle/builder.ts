// Runs in a child process at synth, since esbuild's plug-ins need its asynchronous API and CDK cannot await.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type BuildOptions, build, type OutputFile, type Plugin } from 'esbuild';
import { messageOf } from '../basics/errors';
import { readingAt } from '../basics/input';
import { JOB_MODULE } from '../lambda/environment';
import { decoratorMetadata } from './decorator-metadata';
import { type BundlingOptions, esmOptions } from './esbuild-options';
import { type Shipment, shipmentFor } from './packages/analyse';
import { survey } from './packages/graph';
import { entryWithMiddleware, importsInOrder, middlewareEntries } from './plugins';
import type { Preloads } from './preloads';

export interface BuildRequest {
  root: string;
  /** Files with equal options share one run of esbuild, and no output. */
  groups: { files: string[]; bundling: BundlingOptions; preloads?: Preloads }[];
  /** Makes source maps name the project's real files. */
  isLocal: boolean;
  /** An absolute path. */
  middleware?: string;
  workDir: string;
}

export interface BuiltFile {
  directory: string;
  shipment: Shipment;
  /** The project's own files that went into it. */
  inputs: string[];
  /** Those that NODE_OPTIONS leads to, which are shipped as they are. */
  preloaded: string[];
}

export type BuildReport = { groups: BuiltFile[][] } | { error: string };

const { root, groups, isLocal, middleware, workDir }: BuildRequest = JSON.parse(
  readFileSync(process.argv[2] ?? '', 'utf8'),
);

async function buildGroup(
  { files, bundling, preloads }: BuildRequest['groups'][number],
  group: number,
): Promise<BuiltFile[]> {
  const optionsFor = (wanted: string[], shipped: string[], plugins: Plugin[] = []): BuildOptions => ({
    ...esmOptions(root, { ...bundling, externalModules: [...(bundling.externalModules ?? []), ...shipped] }),
    entryPoints: wanted.map((file) => ({
      in: middleware ? entryWithMiddleware(resolve(root, file)) : resolve(root, file),
      out: `${files.indexOf(file)}/${basename(JOB_MODULE, '.mjs')}`,
    })),
    outdir: root,
    sourcemap: true,
    sourcesContent: false,
    // The sources are relative to a folder in the root.
    sourceRoot: isLocal ? pathToFileURL(join(root, 'job/')).href : undefined,
    plugins: [
      ...(middleware ? [middlewareEntries(middleware)] : []),
      decoratorMetadata(root, bundling.tsconfig),
      ...plugins,
    ],
  });
  const save = (outputs: OutputFile[]): void => {
    for (const { path, contents } of outputs) {
      const directory = join(workDir, `${group}-${basename(dirname(path))}`);
      mkdirSync(directory, { recursive: true });
      writeFileSync(join(directory, basename(path)), contents);
    }
  };

  const { graph, outputFiles } = await survey(root, optionsFor(files, []));
  save(outputFiles);
  const preloaded = await surveyPreloads(preloads, bundling);
  const asked = [...(bundling.nodeModules ?? []), ...preloaded.packages];
  return Promise.all(
    files.map(async (file, index) => {
      const entry = [resolve(root, file), ...(middleware ? [middleware] : [])];
      const shipment = readingAt(file, () => shipmentFor(graph, entry, asked, preloads !== undefined));
      const inputs = graph.ownFiles(entry);
      const names = shipment.packages.map(({ name }) => name);
      // The survey has bundled every package, and has left out native code. If that will not do, build again.
      if (names.length > 0 || inputs.some((input) => input.endsWith('.node'))) {
        const imported = graph.importedPackages(entry).filter(({ name }) => names.includes(name));
        const awaits = await Promise.all(imported.map((each) => graph.awaitsOnLoad(each.files)));
        const inOrder = names.filter(
          (name) => !imported.some((each, at) => each.name === name && awaits[at]),
        );
        const options = optionsFor([file], names, [importsInOrder(inOrder, shipment.isTraced)]);
        save((await build({ ...options, write: false })).outputFiles);
      }
      return { directory: join(workDir, `${group}-${index}`), shipment, inputs, preloaded: preloaded.files };
    }),
  );
}

/** All the project's files and packages that the preloads need. */
async function surveyPreloads(preloads: Preloads | undefined, bundling: BundlingOptions): Promise<Preloads> {
  const entryPoints = preloads?.files.map((file) => resolve(root, file)) ?? [];
  const isInLayer = (name: string): boolean => bundling.externalModules?.includes(name) ?? false;
  const packages = preloads?.packages.filter((name) => !isInLayer(name)) ?? [];
  if (entryPoints.length === 0) return { files: [], packages };
  const { graph } = await survey(root, { ...esmOptions(root, bundling), entryPoints, outdir: root });
  return {
    files: graph.ownFiles(entryPoints),
    packages: [...packages, ...graph.importedPackages(entryPoints).map(({ name }) => name)],
  };
}

void Promise.all(groups.map(buildGroup))
  .then(
    (built): BuildReport => ({ groups: built }),
    (error): BuildReport => ({ error: messageOf(error) }),
  )
  .then((report) => process.stdout.write(JSON.stringify(report)));

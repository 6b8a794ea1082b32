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
import { importsInOrder } from './in-order';
import { entryWithMiddleware, middlewareEntries } from './middleware-entry';
import { ImportGraph, type Shipment, survey } from './packages/analyse';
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

  const { result, incomplete } = await survey(optionsFor(files, []));
  save(result.outputFiles);
  const graph = new ImportGraph(root, result.metafile, incomplete);
  const preloaded = await surveyPreloads(preloads, bundling);
  const asked = [...(bundling.nodeModules ?? []), ...preloaded.packages];
  return Promise.all(
    files.map(async (file, index) => {
      const entry = [resolve(root, file), ...(middleware ? [middleware] : [])];
      const shipment = readingAt(file, () => graph.shipmentFor(entry, asked, preloads !== undefined));
      const inputs = graph.ownFiles(entry);
      const names = shipment.packages.map(({ name }) => name);
      // The survey's output stands only where it had nothing to bear with.
      if (names.length > 0 || inputs.some((input) => input.endsWith('.node'))) {
        const doors = graph.doorsOf(entry).filter(({ name }) => names.includes(name));
        const awaits = await Promise.all(doors.map((door) => graph.awaitsOnLoad(door.files)));
        const inOrder = names.filter((name) => !doors.some((door, at) => door.name === name && awaits[at]));
        save(
          (
            await build({
              ...optionsFor([file], names, [importsInOrder(inOrder, shipment.isTraced)]),
              write: false,
            })
          ).outputFiles,
        );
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
  const { result, incomplete } = await survey({ ...esmOptions(root, bundling), entryPoints, outdir: root });
  const graph = new ImportGraph(root, result.metafile, incomplete);
  return {
    files: graph.ownFiles(entryPoints),
    packages: [...packages, ...graph.doorsOf(entryPoints).map(({ name }) => name)],
  };
}

void Promise.all(groups.map(buildGroup))
  .then(
    (built): BuildReport => ({ groups: built }),
    (error): BuildReport => ({ error: messageOf(error) }),
  )
  .then((report) => process.stdout.write(JSON.stringify(report)));

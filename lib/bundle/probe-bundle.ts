import { join, resolve } from 'node:path';
import { build, type Metafile, type Plugin } from 'esbuild';
import { type BundlingOptions, esmOptions } from './esbuild-options';

export interface ProbeRequest {
  root: string;
  /** Relative to `root`, with forward slashes. */
  files: string[];
  bundling: BundlingOptions;
  workDir: string;
}

/** Builds the files into modules that share their imports. Imported files come before their importers. */
export async function buildForProbe({
  root,
  files,
  bundling,
  workDir,
}: ProbeRequest): Promise<{ file: string; module: string }[]> {
  const { metafile } = await build({
    ...esmOptions(root, { ...bundling, externalModules: [], minify: false }),
    entryPoints: files.map((file, index) => ({ in: resolve(root, file), out: String(index) })),
    outdir: workDir,
    splitting: true,
    metafile: true,
    plugins: [optionalModules(bundling.externalModules ?? [])],
  });
  return importOrder(files, metafile).map((file) => ({
    file,
    module: join(workDir, `${files.indexOf(file)}.mjs`),
  }));
}

function importOrder(files: string[], { inputs }: Metafile): string[] {
  const seen = new Set<string>();
  const order: string[] = [];
  const visit = (file: string): void => {
    if (seen.has(file)) return;
    seen.add(file);
    for (const { path } of inputs[file]?.imports ?? []) visit(path);
    if (files.includes(file)) order.push(file);
  };
  files.forEach(visit);
  return order;
}

/** A layer's module may be absent here, or built for another platform. Then an inert object stands in for it. */
function optionalModules(externals: string[]): Plugin {
  const patterns = externals.map((name) => name.replace(/[^\w*/@-]/g, '\\$&').replaceAll('*', '.*'));
  return {
    name: 'optional-modules',
    setup(plugin) {
      if (patterns.length === 0) return;
      plugin.onResolve(
        { filter: new RegExp(`^(${patterns.join('|')})(/|$)`) },
        ({ path, resolveDir, kind }) =>
          kind === 'entry-point' ? undefined : { path, namespace: 'optional', pluginData: resolveDir },
      );
      plugin.onLoad({ filter: /./, namespace: 'optional' }, ({ path, pluginData }) => ({
        contents: `
          try {
            module.exports = require('node:module').createRequire(${JSON.stringify(join(pluginData, '_'))})(${JSON.stringify(path)});
          } catch {
            const get = (_, key) => (key === 'then' || key === '__esModule' ? undefined : key === Symbol.toPrimitive ? () => '' : inert);
            const inert = new Proxy(function () {}, { get, apply: () => inert, construct: (_, __, type) => (type === inert ? inert : Object.create(type.prototype)) });
            module.exports = Object.create(inert);
          }`,
      }));
    },
  };
}

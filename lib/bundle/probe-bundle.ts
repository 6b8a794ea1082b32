import { writeFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { join, resolve } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { decoratorMetadata } from './decorator-metadata';
import { type BundlingOptions, esmOptions } from './esbuild-options';
import { shipmentFor } from './packages/analyse';
import { survey } from './packages/graph';

export interface ProbeRequest {
  root: string;
  /** Relative to `root`, with forward slashes. */
  files: string[];
  bundling: BundlingOptions;
  workDir: string;
}

/** What the probe's bundle exports. Each call starts every module afresh, and gives a way to import each file. */
export type ProbeBundle = (loaders: (() => Promise<object>)[]) => void;

/**
 * One bundle for all files, so that what they share is compiled once. Its modules run only when they are
 * imported, and so in their written order, which code splitting would not keep.
 */
export async function buildForProbe({ root, files, bundling, workDir }: ProbeRequest): Promise<string> {
  const entries = files.map((file) => resolve(root, file));
  const options = esmOptions(root, { ...bundling, externalModules: [], minify: false });
  const optionsFor = (external: string[]): BuildOptions => ({
    ...options,
    stdin: {
      contents: `__onetickLoaders.push(${entries.map((file) => `() => import(${JSON.stringify(file)})`)});`,
      resolveDir: root,
    },
    banner: { js: `${options.banner?.js} export default function (__onetickLoaders) {` },
    footer: { js: '}' },
    plugins: [builtins(), optionalModules(external), decoratorMetadata(root, bundling.tsconfig)],
  });
  const external = bundling.externalModules ?? [];
  const surveyed = await survey(root, optionsFor(external));
  const { packages } = shipmentFor(surveyed.graph, entries, bundling.nodeModules ?? []);
  const { outputFiles } =
    packages.length === 0
      ? surveyed
      : await build({ ...optionsFor([...external, ...packages.map(({ name }) => name)]), write: false });
  const module = join(workDir, 'jobs.mjs');
  writeFileSync(module, outputFiles.map(({ text }) => text).join(''));
  return module;
}

/** An import statement cannot stand inside the bundle's function, so Node's own modules are required. */
function builtins(): Plugin {
  return {
    name: 'builtins',
    setup(plugin) {
      plugin.onResolve({ filter: new RegExp(`^(node:.*|${builtinModules.join('|')})$`) }, ({ path, kind }) =>
        kind === 'import-statement' ? { path, namespace: 'builtin' } : undefined,
      );
      plugin.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
        contents: `module.exports = require(${JSON.stringify(path)});`,
      }));
    },
  };
}

/** A module that is not bundled may be absent here, or built for another platform. Then an inert object stands in for it. */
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

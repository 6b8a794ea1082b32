import type { BuildOptions } from 'esbuild';

export interface BundlingOptions {
  /**
   * Modules left out of the bundle, because a layer provides them. `*` is a wildcard.
   * @default none: even the AWS SDK is bundled, which starts faster
   */
  externalModules?: string[];
  /**
   * Packages to ship as they are, with their dependencies, in place of bundling them.
   * @default those that are seen to need it
   */
  nodeModules?: string[];
  /** Files and folders to ship beside the job's code. A path is relative to the job's file, or to the project. */
  files?: string[];
  /** Inlines other kinds of file, such as `{ '.sql': 'text' }`. */
  loader?: Record<
    string,
    'text' | 'json' | 'binary' | 'base64' | 'dataurl' | 'empty' | 'js' | 'ts' | 'jsx' | 'tsx'
  >;
  /** Replaces global identifiers with JSON expressions. */
  define?: Record<string, string>;
  /** @default false */
  minify?: boolean;
  /** @default ['main', 'module'] */
  mainFields?: string[];
  /** @default the tsconfig.json nearest to each file */
  tsconfig?: string;
}

export const BUNDLING_OPTION_NAMES = [
  'externalModules',
  'nodeModules',
  'files',
  'loader',
  'define',
  'minify',
  'mainFields',
  'tsconfig',
] satisfies (keyof BundlingOptions)[];

/** Later layers win, except that lists, loaders and defines add up. */
export function mergeBundling(layers: (BundlingOptions | undefined)[]): BundlingOptions {
  const given = layers.filter((layer) => layer !== undefined);
  return {
    ...Object.assign({}, ...given),
    externalModules: given.flatMap((layer) => layer.externalModules ?? []),
    nodeModules: given.flatMap((layer) => layer.nodeModules ?? []),
    files: given.flatMap((layer) => layer.files ?? []),
    loader: Object.assign({}, ...given.map((layer) => layer.loader)),
    define: Object.assign({}, ...given.map((layer) => layer.define)),
  };
}

/** ES modules allow top-level await. The banner and defines keep CommonJS dependencies working inside them. */
export function esmOptions(root: string, bundling: BundlingOptions = {}): BuildOptions {
  const { externalModules, nodeModules: _, files: __, define, ...rest } = bundling;
  return {
    absWorkingDir: root,
    bundle: true,
    platform: 'node',
    format: 'esm',
    // The oldest Node that `onetick dev` runs bundles on. It also makes esbuild lower decorators.
    target: 'node20',
    outExtension: { '.js': '.mjs' },
    banner: {
      js: `const require = globalThis.process.getBuiltinModule('node:module').createRequire(import.meta.url);`,
    },
    define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename', ...define },
    // Takes onetick from its TypeScript source, so that the parts which a job does not use drop out.
    // `module` is esbuild's default, which any list replaces. Without it the SDK cannot be tree-shaken.
    conditions: ['onetick-source', 'module'],
    keepNames: true,
    external: externalModules,
    logLevel: 'silent',
    ...rest,
  };
}

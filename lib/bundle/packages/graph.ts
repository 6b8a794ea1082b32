// What imports what, as esbuild finds it.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import {
  type BuildFailure,
  type BuildOptions,
  build,
  type Metafile,
  type OutputFile,
  transform,
} from 'esbuild';
import { attempt, messageOf } from '../../basics/errors';
import { type Package, packageOf } from './installed';

/** A package that the project's own code imports, with all the files that the import leads to. */
export type ImportedPackage = Package & { files: string[] };

/** Bundles everything, to see what is imported. What a package lacks is left out: only the project's own faults are errors. */
export async function survey(
  root: string,
  options: BuildOptions,
): Promise<{ graph: ImportGraph; outputFiles: OutputFile[] }> {
  const incomplete = new Set<string>();
  const external = [...(options.external ?? [])];
  const loader = { ...options.loader, '.node': 'empty' as const };
  for (;;) {
    try {
      const { metafile, outputFiles } = await build({
        ...options,
        external,
        loader,
        metafile: true,
        write: false,
      });
      return { graph: new ImportGraph(root, metafile, incomplete), outputFiles };
    } catch (error) {
      const known = external.length;
      for (const { text, location } of (error as BuildFailure).errors ?? []) {
        const file = resolve(root, location?.file ?? '');
        const [, missing, extension] =
          /^Could not resolve (?:require\()?"([^"*]+)"|^No loader is configured for "(\.\w+)"/.exec(text) ??
          [];
        const pattern = missing ?? (extension && `*${extension}`);
        if (!pattern || !packageOf(file)) throw error;
        incomplete.add(file);
        if (!external.includes(pattern)) external.push(pattern);
      }
      if (external.length === known) throw error;
    }
  }
}

/** Paths are absolute. */
export class ImportGraph {
  private readonly imports = new Map<string, string[]>();
  private readonly esModules = new Set<string>();

  constructor(
    readonly root: string,
    { inputs }: Metafile,
    /** Files of packages with an import that cannot be resolved, such as a driver that is not installed. */
    readonly incomplete: Set<string>,
  ) {
    for (const [file, { imports, format }] of Object.entries(inputs)) {
      const bundled = imports.filter(({ path, external }) => !external && !/^(builtin|optional):/.test(path));
      this.imports.set(
        resolve(root, file),
        bundled.map(({ path }) => resolve(root, path)),
      );
      if (format === 'esm') this.esModules.add(resolve(root, file));
    }
  }

  importsOf(file: string): string[] {
    return this.imports.get(file) ?? [];
  }

  /** The project's own files that these lead to. */
  ownFiles(entries: string[]): string[] {
    return this.reach(entries, (file) => !packageOf(file));
  }

  importedPackages(entries: string[]): ImportedPackage[] {
    const imported = new Set(this.ownFiles(entries).flatMap((file) => this.importsOf(file)));
    return [...imported].flatMap((file) => {
      const found = packageOf(file);
      return found ? { ...found, files: this.reach([file], () => true) } : [];
    });
  }

  /** True if an ES module among these awaits as it loads, and so cannot be required. */
  async awaitsOnLoad(files: string[]): Promise<boolean> {
    const sources = files
      .filter((file) => this.esModules.has(file))
      .map(codeOf)
      .filter((code) => /\bawait\b/.test(code));
    const results = await Promise.allSettled(
      sources.map((code) => transform(code, { format: 'cjs', logLevel: 'silent' })),
    );
    return results.some(
      (result) => result.status === 'rejected' && /top-level await/i.test(messageOf(result.reason)),
    );
  }

  private reach(from: string[], follows: (file: string) => boolean): string[] {
    const found = new Set(from);
    for (const file of found) for (const next of this.importsOf(file)) if (follows(next)) found.add(next);
    return [...found];
  }
}

/** Without the comments that stand on lines of their own, where examples are. */
export function codeOf(file: string): string {
  return (attempt(() => readFileSync(file, 'utf8')) ?? '').replace(/^\s*(\/\/|\/?\* ).*/gm, '');
}

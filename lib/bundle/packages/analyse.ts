// Finds the packages that would break if they were bundled, and so must be shipped as they are.

import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import {
  type BuildFailure,
  type BuildOptions,
  type BuildResult,
  build,
  type Metafile,
  transform,
} from 'esbuild';
import { attempt, InputError, messageOf } from '../../basics/errors';
import { quote } from '../../basics/input';
import { dependenciesOf, findPackage, type Package, packageOf } from './installed';
import { tracedAmong } from './tracers';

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

export interface Survey {
  result: BuildResult<{ metafile: true; write: false }>;
  /** Files of packages with an import that cannot be resolved, such as a driver that is not installed. */
  incomplete: Set<string>;
}

/** Bundles everything, bearing with what is missing from packages. Only the project's own faults are errors. */
export async function survey(options: BuildOptions): Promise<Survey> {
  const incomplete = new Set<string>();
  const external = [...(options.external ?? [])];
  for (;;) {
    try {
      const loader = { ...options.loader, '.node': 'empty' as const };
      return {
        result: await build({ ...options, external, loader, metafile: true, write: false }),
        incomplete,
      };
    } catch (error) {
      const known = external.length;
      for (const { text, location } of (error as BuildFailure).errors ?? []) {
        const file = resolve(options.absWorkingDir ?? '', location?.file ?? '');
        const [, missing, loaded] =
          /^Could not resolve (?:require\()?"([^"*]+)"|^No loader is configured for "(\.\w+)"/.exec(text) ??
          [];
        const pattern = missing ?? (loaded && `*${loaded}`);
        if (!pattern || !packageOf(file)) throw error;
        incomplete.add(file);
        if (!external.includes(pattern)) external.push(pattern);
      }
      if (external.length === known) throw error;
    }
  }
}

/** The import graph of a survey. Paths are absolute. */
export class ImportGraph {
  private readonly imports: Map<string, string[]>;
  private readonly modules: Set<string>;
  private readonly verdicts = new Map<string, boolean>();

  constructor(
    private readonly root: string,
    { inputs }: Metafile,
    private readonly incomplete: Set<string>,
  ) {
    const entries = Object.entries(inputs).map(
      ([file, { imports }]) =>
        [
          resolve(root, file),
          imports.flatMap(({ path, external }) =>
            external || /^(builtin|optional):/.test(path) ? [] : resolve(root, path),
          ),
        ] as const,
    );
    this.imports = new Map(entries);
    this.modules = new Set(
      Object.keys(inputs).flatMap((file) => (inputs[file]?.format === 'esm' ? resolve(root, file) : [])),
    );
  }

  /** The project's own files that these lead to. */
  ownFiles(entries: string[]): string[] {
    return this.reach(entries, (file) => !packageOf(file));
  }

  /** The packages that the project's own files import, each with all the files that the import leads to. */
  doorsOf(entries: string[]): (Package & { files: string[] })[] {
    return [...new Set(this.ownFiles(entries).flatMap((file) => this.imports.get(file) ?? []))].flatMap(
      (file) => {
        const found = packageOf(file);
        return found ? { ...found, files: this.reach([file], () => true) } : [];
      },
    );
  }

  /** True if an ES module among these awaits as it loads, and so cannot be required. */
  async awaitsOnLoad(files: string[]): Promise<boolean> {
    const sources = files
      .filter((file) => this.modules.has(file))
      .map(codeOf)
      .filter((code) => /\bawait\b/.test(code));
    const results = await Promise.allSettled(
      sources.map((code) => transform(code, { format: 'cjs', logLevel: 'silent' })),
    );
    return results.some(
      (result) => result.status === 'rejected' && /top-level await/i.test(messageOf(result.reason)),
    );
  }

  shipmentFor(entries: string[], asked: string[], isPreloaded = false): Shipment {
    const own = this.ownFiles(entries);
    const doors = this.doorsOf(entries);
    const namesIn = (files: string[]): Set<string> =>
      new Set(files.flatMap((file) => packageOf(file)?.name ?? []));
    const isTraced = tracedAmong(namesIn(doors.flatMap(({ files }) => files)), isPreloaded);
    const traced = doors.filter(
      ({ name, files }) => name !== 'onetick' && [...namesIn(files)].some(isTraced),
    );
    const named = asked.map((name) => this.require(name, own));
    const shipped = new Map(
      [
        ...named,
        ...traced,
        ...doors.filter(
          ({ name, files }) => !ALWAYS_BUNDLED.test(name) && files.some((file) => this.needsItsFiles(file)),
        ),
      ].map(({ name, directory }) => [name, { name, directory }]),
    );
    if (shipped.size > 0) for (const plugIn of own.flatMap(plugInsOf)) shipped.set(plugIn.name, plugIn);

    // A package that is shipped anyway must not be bundled too: two copies would not share their state.
    // Nor may a bundled one be handed another version of what it imports.
    for (let size = 0; size < shipped.size; ) {
      size = shipped.size;
      const closure = closureOf([...shipped.values()]);
      const clashes = (file: string): boolean => {
        const { name = '', directory } = packageOf(file) ?? {};
        return shipped.has(name) && shipped.get(name)?.directory !== directory;
      };
      for (const { name, directory, files } of doors) {
        if (!shipped.has(name) && (closure.has(directory) || files.some(clashes)))
          shipped.set(name, { name, directory });
      }
    }
    const files = doors.filter(({ name }) => shipped.has(name)).flatMap((door) => door.files);
    return {
      packages: [...shipped.values()].sort((a, b) => (a.name < b.name ? -1 : 1)),
      undeclared: this.linksOf(files),
      isTraced: traced.length > 0,
    };
  }

  private require(name: string, own: string[]): Package {
    const found = [...own.map(dirname), this.root]
      .map((from) => findPackage(name.trim(), from))
      .find(Boolean);
    if (found) return found;
    throw new InputError(
      `bundling.nodeModules: ${quote(name)} is not installed. Add it to package.json, and install it.`,
    );
  }

  private linksOf(files: string[]): Shipment['undeclared'] {
    const links: Shipment['undeclared'] = {};
    for (const file of new Set(files)) {
      const { directory = '' } = packageOf(file) ?? {};
      for (const other of (this.imports.get(file) ?? []).flatMap((each) => packageOf(each) ?? [])) {
        const known = links[directory] ?? [];
        if (other.directory !== directory && !known.some(({ name }) => name === other.name))
          links[directory] = [...known, other];
      }
    }
    return links;
  }

  private reach(from: string[], follows: (file: string) => boolean): string[] {
    const found = new Set(from);
    for (const file of found)
      for (const next of this.imports.get(file) ?? []) if (follows(next)) found.add(next);
    return [...found];
  }

  private needsItsFiles(file: string): boolean {
    let verdict = this.verdicts.get(file);
    verdict ??=
      !ALWAYS_BUNDLED.test(packageOf(file)?.name ?? '') &&
      (this.incomplete.has(file) ||
        file.endsWith('.node') ||
        (/\.[cm]?js$/.test(file) && NEEDS_ITS_FILES.test(codeOf(file))));
    this.verdicts.set(file, verdict);
    return verdict;
  }
}

/** Without the comments that stand on lines of their own, where examples are. */
function codeOf(file: string): string {
  return (attempt(() => readFileSync(file, 'utf8')) ?? '').replace(/^\s*(\/\/|\/?\* ).*/gm, '');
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

function closureOf(packages: Package[]): Set<string> {
  const found = new Map(packages.map((each) => [each.directory, each]));
  for (const owner of found.values()) {
    for (const each of dependenciesOf(owner)) if (!found.has(each.directory)) found.set(each.directory, each);
  }
  return new Set(found.keys());
}

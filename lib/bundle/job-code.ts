import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { InputError } from '../basics/errors';
import { readInput, readingAt } from '../basics/input';
import type { BuildReport, BuildRequest, BuiltFile } from './builder';
import type { BundlingOptions } from './esbuild-options';
import { type Files, readOwnCode, runScripts } from './own-code';
import { manifestOf } from './packages/installed';
import type { Platform } from './packages/platform';
import { filesUnder, shipPackages } from './packages/ship';
import type { Preloads } from './preloads';

interface JobSource {
  file: string;
  bundling: BundlingOptions;
  preloads?: Preloads;
  platform: Platform;
}

interface JobCode {
  files: Files;
  /** The project's files that it was made from. */
  inputs: string[];
}

/** Each job's own code, packages and files, beside the shared wrapper. They are in the order of `sources`. */
export function buildJobCode(
  root: string,
  sources: JobSource[],
  options: Pick<BuildRequest, 'isLocal' | 'middleware'>,
): JobCode[] {
  if (sources.length === 0) return [];
  const optionsOf = ({ bundling, preloads }: JobSource): string => JSON.stringify({ bundling, preloads });
  const keys = [...new Set(sources.map(optionsOf))];
  const groups = keys.map((key) => ({
    files: [...new Set(sources.filter((source) => optionsOf(source) === key).map(({ file }) => file))],
    ...JSON.parse(key),
  }));
  return runScripts(['builder'], { root, groups, ...options }, (stdout) => {
    const report: BuildReport = JSON.parse(stdout);
    if ('error' in report) {
      throw new InputError(
        `${report.error}\nInstall what is missing. If a layer provides a module, list it in that job's bundling.externalModules.`,
      );
    }
    const wrapper = readOwnCode('wrapper');
    return sources.map((source) => {
      const group = keys.indexOf(optionsOf(source));
      const built = report.groups[group]?.[groups[group]?.files.indexOf(source.file) ?? 0] as BuiltFile;
      return readingAt(source.file, () => assemble(root, wrapper, source, built));
    });
  });
}

function assemble(
  root: string,
  wrapper: Files,
  { file, bundling, platform }: JobSource,
  { directory, shipment, inputs, preloaded }: BuiltFile,
): JobCode {
  const bundle = readdirSync(directory).map((name) => [name, readFileSync(join(directory, name))]);
  const files: Files = {
    ...wrapper,
    ...Object.fromEntries(bundle),
    ...shipPackages(shipment, platform, root),
  };
  const extras = (bundling.files ?? []).flatMap((path) =>
    readInput('bundling.files', path, () => findExtras(path, dirname(resolve(root, file)), root)),
  );
  extras.push(...preloaded.map((copy) => ({ name: relative(root, copy), copy })));
  // Node tells by this whether a .js file is an ES module.
  if (preloaded.some((each) => each.endsWith('.js')))
    files['package.json'] = JSON.stringify({ type: manifestOf({ name: '', directory: root }).type });
  const taken = extras.find(({ name }) => name in files);
  if (taken)
    throw new InputError(`bundling.files: the function has a ${taken.name} of its own. Rename yours.`);
  for (const { name, copy } of extras) files[name] = { copy };
  return { files, inputs: [...inputs, ...extras.map(({ copy }) => copy)] };
}

/** A file under the job's folder keeps its path from there, so `join(__dirname, …)` finds it. Any other has its path in the project. */
function findExtras(given: string, folder: string, root: string): { name: string; copy: string }[] {
  const path = [folder, root]
    .map((base) => resolve(base, given.trim().replaceAll('\\', '/')))
    .find(existsSync);
  if (!path)
    throw new InputError(
      `it is neither in ${folder} nor in ${root}. Give a file or a folder, with no wildcard.`,
    );
  const name = [folder, root].map((base) => relative(base, path)).find((each) => !each.startsWith('..'));
  if (name === undefined) throw new InputError(`it is outside ${root}. Copy it into the project.`);
  return (statSync(path).isDirectory() ? filesUnder(path) : ['']).map((each) => ({
    name: join(name, each),
    copy: join(path, each),
  }));
}

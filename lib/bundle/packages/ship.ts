import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../basics/errors';
import { LAMBDA_NODE } from '../../lambda/runtime';
import type { Files } from '../own-code';
import type { Shipment } from './analyse';
import { dependenciesOf, manifestOf, type Package } from './installed';
import { loadsWithoutAddon, missingBuildsOf } from './native';
import { cpuOf, loadsOn, mismatchOf, type Platform, suits } from './platform';

/** Of no use at run time. */
const NOT_CODE = /\.(d\.[cm]?ts|map)$/;
/** A smaller one is a helper that the package can do without. */
const MIN_PROGRAM_BYTES = 1024 * 1024;

/** Every file under a folder, relative to it. Nested packages are not its own. */
export function filesUnder(directory: string, prefix = ''): string[] {
  return readdirSync(join(directory, prefix))
    .sort()
    .flatMap((name) => {
      const path = prefix + name;
      const stats = statSync(join(directory, path), { throwIfNoEntry: false });
      if (!stats || name === 'node_modules' || name === '.git') return [];
      return stats.isDirectory() ? filesUnder(directory, `${path}/`) : path;
    });
}

/** A `node_modules` with these packages and all that they need. It has no links, since Lambda keeps none. */
export function shipPackages({ packages, undeclared }: Shipment, platform: Platform, root: string): Files {
  const files: Files = {};
  /** From a path in the asset to the directory that is copied there. */
  const placed = new Map<string, string>();
  const queue = packages.map((each) => ({ ...each, optional: false, parents: [''] }));
  for (const { optional, parents, ...owner } of queue) {
    const pathIn = (parent: string): string => `${parent}node_modules/${owner.name}/`;
    const visible = parents.map((parent) => placed.get(pathIn(parent))).findLast(Boolean);
    const own = visible !== owner.directory && usableFiles(owner, optional, platform);
    if (!own) continue;
    const path = pathIn(visible ? (parents.at(-1) ?? '') : '');
    placed.set(path, owner.directory);
    for (const file of own) files[path + file] = { copy: join(owner.directory, file) };

    const declared = dependenciesOf(owner);
    const others = [
      ...missingBuildsOf(owner, platform, root),
      ...(undeclared[owner.directory] ?? []).filter(
        ({ name }) => !declared.some((each) => each.name === name),
      ),
    ];
    const needed = [...declared, ...others.map((each) => ({ ...each, optional: false }))];
    queue.push(...needed.map((each) => ({ ...each, parents: [...(visible ? parents : ['']), path] })));
  }
  return files;
}

/** `undefined` for an optional package that is not for this platform. */
function usableFiles(owner: Package, optional: boolean, platform: Platform): string[] | undefined {
  const { directory } = owner;
  const files = filesUnder(directory).filter((file) => !NOT_CODE.test(file));
  const addons = files.filter((file) => file.endsWith('.node'));
  const forCpu = addons.filter((file) => loadsOn(join(directory, file), platform));
  const mismatches = forCpu.map((file) => mismatchOf(join(directory, file), directory, platform));
  const usable = forCpu.filter((_, index) => !mismatches[index]);
  const isSuited = suits(manifestOf(owner), platform);
  // What was compiled here is needed whole, unless the package also came with a build that suits.
  const isCompiled = (file: string): boolean => /^build\/(Release|Debug)\//.test(file);
  const lacksOne =
    forCpu.some((file, index) => mismatches[index] && isCompiled(file)) && usable.every(isCompiled);
  const mismatch = mismatches.find(Boolean);
  if (isSuited && !lacksOne && (addons.length === 0 || usable.length > 0)) {
    if (platform.glibc !== undefined && !optional && addons.length === 0)
      requirePrograms(owner, files, platform);
    return files.filter((file) => !addons.includes(file) || usable.includes(file));
  }
  if (optional) return undefined;
  if (isSuited && loadsWithoutAddon(owner)) return files.filter((file) => !addons.includes(file));
  const { name } = owner;
  const orLayer = `Or supply it in a layer, with bundling: { externalModules: ['${name}'] }.`;
  const rebuild = `npm rebuild ${name}`;
  if (platform.glibc === undefined)
    throw new InputError(
      `${name} has native code that ${mismatch?.why ?? 'is not for this machine'}. Run: ${rebuild}`,
    );
  if (isSuited && mismatch)
    throw new InputError(
      `${name} has native code that ${mismatch.why}. With Node ${LAMBDA_NODE} on ${mismatch.system}, run: ${rebuild}\n${orLayer}`,
    );
  throw new InputError(
    `${name} has native code, but none for ${platform.os}-${platform.cpu}: it has only what was made when it was installed. ` +
      `Have it build for that platform (for Prisma, add to binaryTargets). Or run \`${rebuild}\` with Node ${LAMBDA_NODE} on Linux, ` +
      `and give the job that machine's processor, as in ${architectureOf(process.arch)}. ${orLayer}`,
  );
}

/** Refuses a program for another processor, such as a browser. A package with an optional dependency for this one brings its own. */
function requirePrograms(owner: Package, files: string[], { cpu }: Platform): void {
  if (Object.keys(manifestOf(owner).optionalDependencies ?? {}).some((name) => name.includes(`linux-${cpu}`)))
    return;
  const programs = files
    .map((file) => ({ file, path: join(owner.directory, file) }))
    .filter(({ path }) => statSync(path).size >= MIN_PROGRAM_BYTES)
    .map(({ file, path }) => ({ file, cpu: cpuOf(path) }))
    .filter((program) => program.cpu !== undefined);
  const [first] = programs;
  if (first && !programs.some((program) => program.cpu === cpu))
    throw new InputError(
      `${owner.name} has ${first.file}, a program for ${first.cpu}, and the function is ${cpu}. Give the job ${architectureOf(first.cpu)}`,
    );
}

function architectureOf(cpu: string | undefined): string {
  return `architecture: Architecture.${cpu === 'x64' ? 'X86_64' : 'ARM_64'}`;
}

import { existsSync, readFileSync, realpathSync } from 'node:fs';
import Module from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { attempt } from '../../basics/errors';

export interface PackageJson {
  version?: string;
  license?: string;
  type?: string;
  bin?: unknown;
  os?: string[];
  cpu?: string[];
  libc?: string[];
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

/** Yarn's way to find packages, which have no node_modules there. */
interface PlugAndPlay {
  resolveToUnqualified(name: string, from: string, options: object): string | null;
}

export interface Package {
  name: string;
  /** Its real path. */
  directory: string;
}

/** The package that a file is in. `.prisma/client` is one, and a workspace's own packages are not. */
export function packageOf(file: string): Package | undefined {
  const [, directory, name] = /^(.*\/node_modules\/((?:[@.][^/]+\/)?[^/]+))\//.exec(file) ?? [];
  return directory && name ? { name, directory } : undefined;
}

/** As Node finds it, so under npm, pnpm and Yarn alike it is the version that the lock file names. */
export function findPackage(name: string, from: string): Package | undefined {
  const pnp = (Module as { findPnpApi?(from: string): PlugAndPlay | null }).findPnpApi?.(`${from}/`);
  if (pnp) {
    const path = attempt(() => pnp.resolveToUnqualified(name, `${from}/`, { considerBuiltins: false }));
    return path && existsSync(path) ? { name, directory: resolve(path) } : undefined;
  }
  const candidate = join(from, 'node_modules', name);
  if (existsSync(join(candidate, 'package.json'))) return { name, directory: realpathSync(candidate) };
  return from === dirname(from) ? undefined : findPackage(name, dirname(from));
}

export function manifestOf({ directory }: Package): PackageJson {
  const path = join(directory, 'package.json');
  return existsSync(path) ? JSON.parse(new TextDecoder().decode(readFileSync(path))) : {};
}

/** Optional peers are drivers and plug-ins, unless they are tools such as TypeScript. */
export function dependenciesOf(owner: Package): (Package & { optional: boolean })[] {
  const manifest = manifestOf(owner);
  const { dependencies, optionalDependencies = {}, peerDependencies, peerDependenciesMeta = {} } = manifest;
  const declared = { ...dependencies, ...optionalDependencies, ...peerDependencies, ...peerDependenciesMeta };
  return Object.keys(declared).flatMap((name) => {
    const found = !name.startsWith('@types/') && findPackage(name, owner.directory);
    const isOptionalPeer = !dependencies?.[name] && peerDependenciesMeta[name]?.optional === true;
    if (!found || (isOptionalPeer && manifestOf(found).bin)) return [];
    return { ...found, optional: isOptionalPeer || name in optionalDependencies };
  });
}

// Native code for a platform that may not be this machine's.

import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { InputError } from '../../basics/errors';
import { blameInput, readingAt } from '../../basics/input';
import { findPackage, manifestOf, type Package } from './installed';
import type { Platform } from './platform';

const LOCK_FILES = ['package-lock.json', 'pnpm-lock.yaml'];

/** The builds for this platform that a package manager left out, because it installs only those for this machine. */
export function missingBuildsOf(owner: Package, platform: Platform, root: string): Package[] {
  const optional = Object.entries(manifestOf(owner).optionalDependencies ?? {});
  const isForPlatform = new RegExp(`${platform.os}[-_]${platform.cpu}([-_](gnu|glibc))?$`);
  return optional.flatMap(([name, range]) => {
    if (!isForPlatform.test(name) || findPackage(name, owner.directory)) return [];
    // A package's builds are released together, so any that is installed has the locked version.
    const sibling = optional.flatMap(
      ([other, its]) => (its === range && findPackage(other, owner.directory)) || [],
    )[0];
    const version = /^\d+\.\d+\.\d+\S*$/.test(range) ? range : sibling && manifestOf(sibling).version;
    return version ? download(name, version, root) : [];
  });
}

/** True if the package tries its addon as it loads, and carries on without it, as ssh2 does. One that tries only later may need it. */
export function loadsWithoutAddon({ directory }: Package): boolean {
  const script = `let tried = false;
    process.dlopen = () => { tried = true; throw new Error('no addon'); };
    require(process.argv[1]);
    process.exit(tried ? 0 : 1);`;
  return spawnSync(process.execPath, ['-e', script, directory], { timeout: 30_000 }).status === 0;
}

/** npm knows the project's registry and credentials. No install script is run. */
function download(name: string, version: string, root: string): Package {
  const spec = `${name}@${version}`;
  const cache = join(root, 'node_modules/.cache/onetick');
  const directory = join(cache, `${name.replace('/', '+')}@${version}`);
  if (existsSync(directory)) return { name, directory };
  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(join(cache, 'download-'));
  try {
    const args = ['pack', '--json', '--ignore-scripts', '--pack-destination', draft, '--', spec];
    const report = readingAt(`Cannot download ${spec}, which the function's architecture needs`, () =>
      blameInput(() => execFileSync('npm', args, { cwd: root, encoding: 'utf8', stdio: 'pipe' })),
    );
    const { filename, integrity } = Object.values(JSON.parse(report))[0] as {
      filename: string;
      integrity: string;
    };
    const lock = lockFileOf(root);
    const locked = lock ? readFileSync(lock, 'utf8') : '';
    const isListed = locked.includes(`${name}${lock?.endsWith('json') ? '": {' : '@'}`);
    if (isListed && !locked.includes(integrity)) {
      throw new InputError(
        `${spec} does not have the checksum that ${lock} gives it. Install afresh, and check your registry.`,
      );
    }
    execFileSync('tar', ['-xzf', filename], { cwd: draft });
    renameSync(join(draft, 'package'), directory);
    return { name, directory };
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

function lockFileOf(folder: string): string | undefined {
  const found = LOCK_FILES.map((name) => join(folder, name)).find(existsSync);
  return found ?? (folder === dirname(folder) ? undefined : lockFileOf(dirname(folder)));
}

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import { findPackage } from './packages/installed';

/** What Node loads in a function before its code. */
export interface Preloads {
  packages: string[];
  /** Relative to the project. */
  files: string[];
}

/** Reads the function's variables. `undefined` if it preloads nothing, and empty if only a layer does. */
export function preloadsOf(
  environment: Record<string, string>,
  root: string,
  hasLayers: boolean,
): Preloads | undefined {
  const { NODE_OPTIONS = '', AWS_LAMBDA_EXEC_WRAPPER } = environment;
  const named = [
    ...NODE_OPTIONS.matchAll(
      /(?:^|\s)(?:-r|--require|--import|--(?:experimental-)?loader)(?:=|\s+)(?:"([^"]+)"|(\S+))/g,
    ),
  ].map(([, quoted, bare = '']) =>
    (quoted ?? bare).replace(/^(file:\/\/)?\/var\/task\//, './').replace(/^\.\/node_modules\//, ''),
  );
  if (named.length === 0 && AWS_LAMBDA_EXEC_WRAPPER === undefined) return undefined;
  const preloads: Preloads = { packages: [], files: [] };
  for (const specifier of named.filter((each) => !/^(\/|\w+:|\$\{Token)/.test(each))) {
    const [name = ''] = /^(@[^/]+\/)?[^/]+/.exec(specifier) ?? [];
    const file =
      name === '.' &&
      ['', '.js'].map((end) => specifier + end).find((each) => existsSync(resolve(root, each)));
    if (file) preloads.files.push(file);
    else if (name !== '.' && findPackage(name, root)) preloads.packages.push(name);
    else if (name === '.' || !hasLayers)
      throw new InputError(
        `NODE_OPTIONS loads ${quote(specifier)}, which is not in ${root}. Install it, or add the layer that has it.`,
      );
  }
  return preloads;
}

// Plug-ins that decide in which order a job's bundle loads things.
import type { Plugin } from 'esbuild';

/**
 * The source of `load`, which gives the same namespace as an import would. Tracers patch what is required by its name,
 * and `import` bypasses that, so for them it is required first.
 */
const loader = (isTraced: boolean): string => `
  import { fileURLToPath } from 'node:url';
  import { types } from 'node:util';
  export function load(name) {
    ${isTraced ? 'try { require(name); } catch {}' : ''}
    const loaded = require(fileURLToPath(import.meta.resolve(name)));
    if (types.isModuleNamespaceObject(loaded)) return loaded;
    const fields = Object.getOwnPropertyNames(Object(loaded)).map((key) => [key, { enumerable: true, get: () => loaded[key] }]);
    return Object.defineProperties({}, { ...Object.fromEntries(fields), default: { value: loaded } });
  }`;

/** Node loads a bundle's import statements before any of its code. So a shipped package is loaded by a call, where its import stood. */
export function importsInOrder(packages: string[], isTraced: boolean): Plugin {
  const isOneOf = (path: string): boolean =>
    packages.some((name) => path === name || path.startsWith(`${name}/`));
  return {
    name: 'imports-in-order',
    setup(plugin) {
      plugin.onResolve({ filter: /^onetick-(loader|names):/ }, ({ path }) => {
        const [namespace, ...rest] = path.split(':');
        return { namespace, path: rest.join(':') };
      });
      plugin.onResolve({ filter: /^[\w@]/ }, ({ path, kind, with: attributes }) =>
        kind === 'import-statement' && isOneOf(path) && !attributes.type
          ? { path, namespace: 'onetick-shipped' }
          : undefined,
      );
      plugin.onLoad({ filter: /^/, namespace: 'onetick-loader' }, () => ({ contents: loader(isTraced) }));
      // esbuild allows `export *` of names that it cannot see only from a CommonJS module.
      plugin.onLoad({ filter: /^/, namespace: 'onetick-names' }, ({ path }) => ({
        contents: `module.exports = require('onetick-loader:load').load(${JSON.stringify(path)});`,
      }));
      plugin.onLoad({ filter: /^/, namespace: 'onetick-shipped' }, ({ path }) => ({
        contents: `export * from ${JSON.stringify(`onetick-names:${path}`)};
          export default require(${JSON.stringify(`onetick-names:${path}`)}).default;`,
      }));
    },
  };
}

const SUFFIX = '.onetick-entry.mjs';

/** A module that does not exist on disk. It loads the middleware first, and the job's file only when asked. */
export const entryWithMiddleware = (jobFile: string): string => jobFile + SUFFIX;

/** One bundle for both, so that they share a logger or a client. */
export function middlewareEntries(middleware: string): Plugin {
  const filter = /\.onetick-entry\.mjs$/;
  return {
    name: 'middleware-entries',
    setup(plugin) {
      plugin.onResolve({ filter }, ({ path }) => ({ path }));
      plugin.onLoad({ filter }, ({ path }) => ({
        contents: `export { default as onetickMiddleware } from ${JSON.stringify(middleware)};
          export const onetickLoad = () => import(${JSON.stringify(path.slice(0, -SUFFIX.length))});`,
      }));
    },
  };
}

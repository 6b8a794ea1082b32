// Node loads a bundle's own import statements before any of its code. So a shipped package is loaded by a call, where its import stood.
import type { Plugin } from 'esbuild';

/**
 * It gets the very module that an import would, as a namespace. Tracers patch what is required by its name,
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
      // Only from a CommonJS module does esbuild take names that it cannot know.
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

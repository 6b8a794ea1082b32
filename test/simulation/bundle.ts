import { join } from 'node:path';
import { build } from 'esbuild';
import { tempDir } from '../support/project';

/** simulate.ts as one file, which runs faster than under the test runner's loader. `changed` is a source file to use in place of that at its `path`. */
export async function bundleSimulator(changed = undefined) {
  const outfile = join(tempDir(), 'simulator.cjs');
  const setup = (plugin) =>
    plugin.onLoad({ filter: /\.ts$/ }, ({ path }) =>
      path === changed.path ? { contents: changed.contents, loader: 'ts' } : undefined,
    );
  await build({
    entryPoints: [join(__dirname, 'simulate.ts')],
    bundle: true,
    platform: 'node',
    outfile,
    plugins: changed ? [{ name: 'change', setup }] : [],
  });
  return require(outfile);
}

// Bundles the page's script and style into a module. So an app that mounts the page needs no esbuild, and reads no file.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync, type Metafile } from 'esbuild';

const SOURCES = { SCRIPT: 'main.tsx', STYLE: 'style/index.css' };

export function buildPage(root: string): Metafile[] {
  const built = Object.entries(SOURCES).map(([name, file]) => {
    const { outputFiles, metafile } = buildSync({
      absWorkingDir: root,
      entryPoints: [`lib/page/browser/${file}`],
      bundle: true,
      minify: true,
      target: 'es2022',
      metafile: true,
      write: false,
    });
    const code = outputFiles.map(({ text }) => text).join('');
    return { metafile, line: `export const ${name}: string = ${JSON.stringify(code)};\n` };
  });
  writeFileSync(join(root, 'lib/page/assets.generated.ts'), built.map(({ line }) => line).join(''));
  return built.map(({ metafile }) => metafile);
}

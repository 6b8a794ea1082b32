// Bundles the page's script and style into a module. So an app that mounts the page needs no esbuild, and reads no file.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';

const PAGE = join(__dirname, '../lib/page');

function bundle(file: string): string {
  const { outputFiles } = buildSync({
    entryPoints: [join(PAGE, 'browser', file)],
    bundle: true,
    minify: true,
    target: 'es2022',
    write: false,
  });
  return JSON.stringify(outputFiles.map(({ text }) => text).join(''));
}

writeFileSync(
  join(PAGE, 'assets.generated.ts'),
  `export const SCRIPT: string = ${bundle('main.tsx')};\nexport const STYLE: string = ${bundle('style/index.css')};\n`,
);

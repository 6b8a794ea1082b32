// Bundles onetick's own functions. They are the same for every project, so no synth has to.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, type Metafile } from 'esbuild';
import { esmOptions } from '../../lib/bundle/esbuild-options';
import { builtFolderOf, MODULES } from '../../lib/bundle/own-code';

/** The SDK checks each reply against these classes, which makes Node load them. In Node no reply is a web stream. */
const NO_WEB_STREAMS = { ReadableStream: 'undefined', Blob: 'undefined' };

export function buildFunctions(root: string): Promise<Metafile[]> {
  const fileBySource = new Map(
    Object.values(MODULES).flatMap((modules) =>
      Object.entries(modules).map(([file, source]) => [source, file]),
    ),
  );
  return Promise.all([...fileBySource].map(([source, file]) => buildEntry(root, source, file)));
}

/** Splitting keeps rare paths off the cold start. */
async function buildEntry(root: string, source: string, file: string): Promise<Metafile> {
  const { outputFiles, metafile } = await build({
    ...esmOptions(root, { minify: true, mainFields: ['module', 'main'], define: NO_WEB_STREAMS }),
    entryPoints: { [basename(file, '.mjs')]: `lib/lambda/${source}` },
    alias: { '@aws-sdk/credential-provider-node': './lib/lambda/credentials.ts' },
    // These bundles require only Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule;' },
    // pg loads it only if it is asked to.
    external: ['pg-native'],
    keepNames: false,
    splitting: true,
    outdir: root,
    metafile: true,
    write: false,
  });
  const folder = builtFolderOf(source);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const { path, text } of outputFiles)
    writeFileSync(join(folder, basename(path)), requireBuiltins(text));
  return metafile;
}

/**
 * To import one of Node's own modules loads every lazy part of it: for `http`, all of `fetch`. To require it
 * does not. esbuild has no option for that, but its minified imports have a few plain forms.
 */
function requireBuiltins(code: string): string {
  return code
    .replace(
      /\bimport(?:\{([\w$ ,]+)\}|(?:\*as)? ([\w$]+) )from"(node:[\w/]+)"/g,
      (_, names: string | undefined, whole: string, module: string) =>
        `const ${names ? `{${names.replaceAll(' as ', ':')}}` : whole}=require("${module}")`,
    )
    .replace(
      /\bimport\(("node:[\w/]+")\)/g,
      'Promise.resolve(Object.create(require($1),{default:{value:require($1)}}))',
    );
}

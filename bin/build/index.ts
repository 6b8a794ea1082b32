// Makes the bundles that the package ships, and names the libraries that are in them.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';
import { packageOf } from '../../lib/bundle/packages/installed';
import { buildFunctions } from './functions';
import { buildPage } from './page';

const ROOT = join(__dirname, '../..');

/** Their licences ask that each copy carries the text. Many share one. */
function licencesOf(metafiles: Metafile[]): string {
  const inputs = metafiles.flatMap(({ inputs }) => Object.keys(inputs));
  const folders = new Set(inputs.flatMap((file) => packageOf(join(ROOT, file))?.directory ?? []));
  const namesByText = new Map<string, string[]>();
  for (const folder of [...folders].sort()) {
    const read = (file: string): string => readFileSync(join(folder, file), 'utf8');
    const { name, version, license } = JSON.parse(read('package.json'));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const text = files.map(read).join('\n');
    namesByText.set(text, [...(namesByText.get(text) ?? []), `${name} ${version} (${license})`]);
  }
  return [...namesByText].map(([text, names]) => `${names.join('\n')}\n\n${text}`).join('\n\n----\n\n');
}

void buildFunctions(ROOT).then((metafiles) =>
  writeFileSync(join(ROOT, 'dist/BUNDLED.txt'), licencesOf([...metafiles, ...buildPage(ROOT)])),
);

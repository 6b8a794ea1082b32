// Makes the bundles that the package ships, and names the libraries that are in them.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';
import { manifestOf, packageOf } from '../../lib/bundle/packages/installed';
import { buildFunctions } from './functions';
import { buildPage } from './page';

const ROOT = join(__dirname, '../..');

/** Their licences ask that each copy carries the text. Many share one. */
function licencesOf(metafiles: Metafile[]): string {
  const inputs = metafiles.flatMap(({ inputs }) => Object.keys(inputs));
  const found = inputs.flatMap((file) => packageOf(join(ROOT, file)) ?? []);
  const nameByFolder = new Map(found.map(({ name, directory }) => [directory, name]));
  const namesByText = new Map<string, string[]>();
  for (const [directory, name] of [...nameByFolder].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const { version, license } = manifestOf({ name, directory });
    const files = readdirSync(directory).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const text = files.map((file) => readFileSync(join(directory, file), 'utf8')).join('\n');
    namesByText.set(text, [...(namesByText.get(text) ?? []), `${name} ${version} (${license})`]);
  }
  return [...namesByText].map(([text, names]) => `${names.join('\n')}\n\n${text}`).join('\n\n----\n\n');
}

void buildFunctions(ROOT).then((metafiles) =>
  writeFileSync(join(ROOT, 'dist/BUNDLED.txt'), licencesOf([...metafiles, ...buildPage(ROOT)])),
);

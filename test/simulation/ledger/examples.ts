import { transformSync } from 'esbuild';
import { snippetsOf } from '../../support/snippets';

/** The jobs in the manual, compiled. The ledger check runs these, so that the two cannot drift apart. */
export const EXAMPLES = ['windows', 'billing', 'chains', 'fan-out', 'scheduled-items']
  .flatMap((page) => snippetsOf(`docs/${page}.md`))
  .filter((code) => code.includes('@job('))
  .map((code) => transformSync(code, { loader: 'ts', format: 'cjs', target: 'node20' }).code);

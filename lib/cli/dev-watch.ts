import { hash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { watch } from 'chokidar';
import { systemClock } from '../basics/clock';
import { attempt } from '../basics/errors';

const IGNORED = /^(\..+|node_modules|cdk\.out|dist|coverage)$/;
const SOURCE = /\.([cm]?[jt]sx?|json)$/;
const QUIET_MS = 200;

export interface SourceWatcher {
  /** Further files to watch, of any kind and wherever they are. */
  add(files: string[]): void;
  close(): Promise<void>;
}

/** Calls `reload` after the project's sources or these files change, one call at a time. Resolves once it is watching. */
export async function watchSources(
  root: string,
  files: string[],
  reload: () => Promise<void>,
): Promise<SourceWatcher> {
  let pending = false;
  let reloading = Promise.resolve();
  const onChange = (): void => {
    if (pending) return;
    pending = true;
    reloading = reloading.then(async () => {
      await systemClock.sleep(QUIET_MS);
      pending = false;
      await reload();
    });
  };
  const project = watch(root, {
    ignoreInitial: true,
    ignored: (path) => path !== root && IGNORED.test(basename(path)),
  });
  project.on('all', (_, path) => {
    // An app that compiles itself writes .js and .d.ts files beside its sources on every synth.
    const isOutput =
      path.endsWith('.d.ts') || (path.endsWith('.js') && existsSync(path.replace(/js$/, 'ts')));
    if (!isOutput && SOURCE.test(path)) onChange();
  });
  // By content, since the app's own build may write an input again on every synth.
  const digests = new Map(files.map((file) => [file, digestOf(file)]));
  const named = watch(files, { ignoreInitial: true }).on('all', (_, path) => {
    const digest = digestOf(path);
    if (digests.get(path) !== digest) onChange();
    digests.set(path, digest);
  });
  // A watcher of no files never says that it is ready.
  await Promise.all(
    [project, ...(files.length > 0 ? [named] : [])].map((watcher) =>
      once(watcher as unknown as NodeJS.EventEmitter, 'ready'),
    ),
  );
  return {
    add(more) {
      for (const file of more.filter((each) => !digests.has(each))) {
        digests.set(file, digestOf(file));
        named.add(file);
      }
    },
    async close() {
      await Promise.all([project.close(), named.close()]);
      await reloading;
    },
  };
}

function digestOf(file: string): string | undefined {
  return attempt(() => hash('sha1', readFileSync(file)));
}

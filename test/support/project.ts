import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

export const ROOT = join(__dirname, '../..');

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'onetick-test-')));

export function removeScratch() {
  rmSync(scratch, { recursive: true, force: true });
}

export function tempDir(prefix = 'dir') {
  // Test files that share a process share this folder, and each removes it.
  mkdirSync(scratch, { recursive: true });
  return mkdtempSync(join(scratch, `${prefix}-`));
}

export function writeFiles(root: string, files: Record<string, string>) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
}

/** A user's project, with this checkout installed as `onetick`. */
export function project(files: Record<string, string>, prefix = 'project', packages: string[] = []) {
  const root = tempDir(prefix);
  writeFiles(root, { 'package.json': '{}', ...files });
  mkdirSync(join(root, 'node_modules'), { recursive: true });
  symlinkSync(ROOT, join(root, 'node_modules/onetick'));
  for (const name of ['@aws-sdk', 'aws-cdk-lib', 'constructs', '.bin', ...packages]) {
    symlinkSync(join(ROOT, 'node_modules', name), join(root, 'node_modules', name));
  }
  return root;
}

export function jobFile(name: string, options: object = {}, body = '', className = 'TheJob') {
  return `import { job } from 'onetick';
    @job(${JSON.stringify({ name, schedule: '* * * * *', ...options })})
    export class ${className} { async run(ctx) { ${body} } }`;
}

/** A user's project that has the libraries of test/libraries too. */
export function projectWithLibraries(files: Record<string, string>, packages: string[] = []) {
  const root = project(files, 'project', packages);
  const libraries = join(ROOT, 'test/libraries/node_modules');
  for (const name of readdirSync(libraries).filter((each) => each !== '.bin')) {
    symlinkSync(join(libraries, name), join(root, 'node_modules', name));
  }
  return root;
}

/** A project with a CDK app. `stackCode` can use `cdk`, `app`, `stack` and `jobs`. */
export function appProject(files, stackCode = '', props = {}) {
  const app = `
    const cdk = require('aws-cdk-lib');
    const { ScheduledJobs } = require('onetick/cdk');
    const app = new cdk.App();
    const stack = new cdk.Stack(app, 'Dev');
    const jobs = new ScheduledJobs(stack, 'Jobs', ${JSON.stringify({ directory: 'lambdas', ...props })});
    ${stackCode}`;
  return project({ 'cdk.json': '{ "app": "node app.js" }', 'app.js': app, ...files }, 'with space');
}

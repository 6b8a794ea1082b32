import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { LAMBDA_FLAGS } from '../../lib/lambda/runtime';
import { listen } from '../../lib/local/loopback';
import { signalGroup } from '../../lib/process/group';
import { readLines } from '../../lib/process/lines';
import { ProcessTree } from '../../lib/process/tree';
import { ROOT } from './project';

// `.ci/tools` installs both.
const NODE = join(ROOT, '.cache/node24/bin/node');
const CLIENT = join(ROOT, '.cache/ric/node_modules/aws-lambda-ric/index.mjs');

/** Stands in for a local `Sandbox`: AWS's own runtime client, behind a Runtime API, and frozen between invocations. */
export class RuntimeClientSandbox {
  isAlive = true;
  definition;
  tree;
  ended;
  /** The client's open request for its next event. */
  #next = deferred();
  #error;

  constructor(definition, onLine) {
    this.definition = definition;
    const server = createServer(async (request, response) => {
      const body = await text(request);
      if (request.url.endsWith('/next')) return this.#next.resolve(response);
      this.#error = request.url.endsWith('/error') ? JSON.parse(body).errorMessage : undefined;
      response.writeHead(202).end();
    });
    this.ended = listen(server).then(async (api) => {
      const env = {
        ...definition.env,
        AWS_LAMBDA_RUNTIME_API: new URL(api.url).host,
        AWS_LAMBDA_LOG_STREAM_NAME: 'stream',
        _HANDLER: 'index.handler',
      };
      const heap = `--max-old-space-size=${Math.floor(definition.memoryMb * 0.9)}`;
      this.tree = new ProcessTree([NODE, ...LAMBDA_FLAGS, heap, CLIENT], {
        cwd: definition.directory,
        env,
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      for (const stream of [this.tree.root.stdout, this.tree.root.stderr]) readLines(stream, onLine);
      const { code, signal } = await this.tree.exited;
      this.isAlive = false;
      await Promise.all([this.tree.kill(1000), api.close()]);
      return { error: `The process exited (${signal ?? code}).` };
    });
  }

  get pid() {
    return this.tree?.root.pid;
  }

  async invoke(event, requestId) {
    const next = await Promise.race([this.#next.promise, this.ended]);
    if (next.error) return next;
    const { name, timeoutMs } = this.definition;
    this.#next = deferred();
    signalGroup(this.pid, 'SIGCONT');
    const headers = {
      'content-type': 'application/json',
      'lambda-runtime-aws-request-id': requestId,
      'lambda-runtime-deadline-ms': Date.now() + timeoutMs,
      'lambda-runtime-invoked-function-arn': `arn:aws:lambda:us-east-1:123456789012:function:${name}`,
      'lambda-runtime-trace-id': `Root=${requestId}`,
    };
    next.writeHead(200, headers).end(JSON.stringify(event));
    const timer = setTimeout(() => this.kill(), timeoutMs);
    const reply = await Promise.race([this.#next.promise.then(() => ({ error: this.#error })), this.ended]);
    clearTimeout(timer);
    signalGroup(this.pid, 'SIGSTOP');
    return reply;
  }

  kill() {
    this.isAlive = false;
    signalGroup(this.pid, 'SIGKILL');
  }
}

function deferred() {
  const made = {};
  made.promise = new Promise((resolve) => {
    made.resolve = resolve;
  });
  return made;
}

import { InputError } from '../basics/errors';
import { readingAt } from '../basics/input';
import { refuseUnknownKeys } from '../basics/suggest';
import { parseOperator } from '../client/arguments';
import type { ClientConfig } from '../client/backend';
import { OnetickClient } from '../client/client';
import type { Viewer } from './api';
import { type Handler, handlerFor, respond } from './handler';

export type { Viewer };

interface PageOptions<Extra extends unknown[] = []> {
  /** @default the variable ONETICK_TABLE, or else the `onetick dev` that runs in this project */
  table?: string;
  /** Says who sent a request, or gives nothing for a stranger. It gets any further arguments that the page is called with. */
  authorize(request: Request, ...extra: Extra): Verdict | Promise<Verdict>;
  /** @default the usual AWS settings */
  clientConfig?: ClientConfig;
}

type Verdict = Viewer | null | undefined | false;

type PageHandler<Extra extends unknown[] = []> = (request: Request, ...extra: Extra) => Promise<Response>;

/** The status page, for your own app. It answers GET and POST at one address, which may be any. */
export function createPage<Extra extends unknown[] = []>(options: PageOptions<Extra>): PageHandler<Extra> {
  readingAt('createPage', () => refuseUnknownKeys(options ?? {}, ['table', 'authorize', 'clientConfig']));
  const { table, authorize, clientConfig } = options ?? {};
  if (typeof authorize !== 'function')
    throw new InputError(
      'createPage needs authorize: a function of the request that gives { name, canOperate }, or nothing for a stranger.',
    );
  let handle: Handler | undefined;
  return async (request, ...extra) => {
    const verdict = await authorize(request, ...extra);
    if (!verdict) return respond(403, 'text/plain', 'Sign in to see this page.');
    const name = readingAt('createPage: authorize must give { name, canOperate }', () =>
      parseOperator(verdict.name),
    );
    // Not sooner, since a framework may load this file as it builds, with no variables set.
    handle ??= handlerFor(new OnetickClient({ table, clientConfig }));
    return handle(request, { name, canOperate: verdict.canOperate === true });
  };
}

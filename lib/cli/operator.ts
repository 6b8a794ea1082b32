import { hostname, userInfo } from 'node:os';
import { attempt } from '../basics/errors';
import { parseOperator } from '../client/arguments';

/** Who is at this terminal. In a container, the user may have no name. */
export function operatorName(): string {
  const user = process.env.SUDO_USER || (attempt(() => userInfo().username) ?? 'someone');
  return parseOperator(process.env.ONETICK_OPERATOR?.trim() || `${user}@${hostname()}`);
}

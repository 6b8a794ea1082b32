import { summariseError } from '../basics/error-text';
import { onlyValueOf } from '../basics/redact';
import { SECOND } from '../basics/time';
import type { AlertMessage } from './alert-text';

const TIMEOUT_MS = 4 * SECOND;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** Posts as to a Slack incoming webhook. The URL is a secret, so no error has it. */
export async function postToWebhook(secret: string, { subject, text }: AlertMessage): Promise<void> {
  const url = urlIn(secret);
  const reply = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ text: asChatText(`${subject}\n\n${text}`), mrkdwn: false, unfurl_links: false }),
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error) => {
    throw new Error(summariseError(error, 200).replaceAll(url, 'the URL'));
  });
  await reply.body?.cancel();
  if (!reply.ok)
    throw new Error(`it answered ${reply.status}. Check that the URL in the secret is still valid.`);
}

function urlIn(secret: string): string {
  const url = onlyValueOf(secret);
  if (/^https?:\/\/[^\s@]+$/i.test(url) && URL.canParse(url)) return url;
  throw new Error(`its secret is not a URL. Store the webhook's URL, as plain text or as the only value.`);
}

/** Slack reads `<!channel>` as a mention, and other chats read `@channel`. */
function asChatText(text: string): string {
  return text
    .replace(/[&<>]/g, (char) => ENTITIES[char] ?? char)
    .replace(/@(?=(channel|here|all|everyone)\b)/gi, '@\u200b');
}

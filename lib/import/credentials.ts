// An import errs on the safe side: more counts as a credential here than is masked in a log.
import { redact } from '../basics/redact';

const NAME = /key|token|secret|pass|pwd|auth|sig|code|hash|credential|session/i;
const HARMLESS_HEADER =
  /^(accept.*|content-type|user-agent|cache-control|host|origin|x-requested-with|x-forwarded-\w+)$/i;

/** A run of letters and digits that is no word. */
export function looksRandom(text: string): boolean {
  return (text.match(/[\w+=-]{12,}/g) ?? []).some(
    (run) => /[a-z]\d+[a-z].*\d|\d[a-z]+\d|\d{12}/i.test(run) || (run.match(/[a-z][A-Z]/g) ?? []).length > 4,
  );
}

export const isSecretName = (name: string): boolean => NAME.test(name) || /^[kt]$/i.test(name);

/** For a URL or a body. */
export function holdsCredential(text: string): boolean {
  const names = [...text.matchAll(/([\w-]+)["']?\s*[=:](?!\/\/|\d+\/)/g)].map(([, name = '']) => name);
  return (
    redact(text) !== text || looksRandom(text) || names.some(isSecretName) || /^\w+:\/\/[^/]*@/.test(text)
  );
}

export function isHarmlessHeader(name: string, value: string): boolean {
  return HARMLESS_HEADER.test(name) && !looksRandom(value);
}

// An import errs on the safe side: more counts as a credential here than is masked in a log.
import { redact } from '../basics/redact';

const NAME = /key|token|secret|pass|pwd|auth|sig|code|hash|credential|session/i;
const HARMLESS_HEADER =
  /^(accept.*|content-type|user-agent|cache-control|host|origin|x-requested-with|x-forwarded-\w+)$/i;

const PLAIN_VALUE = /^([a-z_,-]{0,16}|[A-Z_]{1,8}|\d{1,3}[a-z]?)$/;

/** A run of letters and digits that is no word. */
export function looksRandom(text: string): boolean {
  return (text.match(/[\w+=-]{12,}/g) ?? []).some(
    (run) => /[a-z]\d+[a-z].*\d|\d[a-z]+\d|\d{12}/i.test(run) || (run.match(/[a-z][A-Z]/g) ?? []).length > 4,
  );
}

export const isSecretName = (name: string): boolean => NAME.test(name) || /^([kpt]|pw|pin)$/i.test(name);

/** For a URL or a body. */
export function holdsCredential(text: string): boolean {
  const names = [...text.matchAll(/([\w-]+)["']?\s*[=:](?!\/\/|\d+\/)/g)].map(([, name = '']) => name);
  const values = [...text.matchAll(/[?&]?[\w-]+=([^&]*)|":\s*"([^"]*)"/g)].map(
    ([, inForm, inJson]) => inForm ?? inJson ?? '',
  );
  return (
    values.some((value) => !PLAIN_VALUE.test(value)) ||
    redact(text) !== text ||
    looksRandom(text) ||
    names.some(isSecretName) ||
    /^\w+:\/\/[^/]*@/.test(text)
  );
}

export function isHarmlessHeader(name: string, value: string): boolean {
  return HARMLESS_HEADER.test(name) && !looksRandom(value);
}

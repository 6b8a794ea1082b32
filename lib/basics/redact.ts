// Masks credentials. Every log line, stored text, alert, page and line of the CLI passes through here.

import { attempt } from './errors';

const MASK = '***';
/** A shorter value would turn up in ordinary text. */
const MIN_SECRET_LENGTH = 6;

const HEADERS = 'authorization|cookies?';
const PASSWORDS =
  'pass(?:word|wd|phrase)|(?<=[_.-])pass|(?<![a-z])pass(?=.?[:=] ?["\'])|(?<!old)pwd|(?:api|access|secret|private|signing|account|license|subscription)[_-]?key';
/** Also ordinary words, as in "Unexpected token: }". A token that marks a page or a request is no credential. */
const WORDS =
  '(?<!(?:next|page|continuation|pagination|client|request|idempotency|sync|fencing)[_-]?)token|secret(?:[_-]?(?:string|value))?|credentials?|signature|(?<![a-z])auth';
const NAMES = `${HEADERS}|${PASSWORDS}|${WORDS}`;
/** As a shell or a .env file writes a variable. */
const VARIABLE = String.raw`\b(?:\w{0,40}SECRET\w{0,40}|\w{1,40}(?<!PUBLIC|PUBLISHABLE|PRIMARY|FOREIGN|PARTITION|SORT|CACHE|OBJECT|S3|IDEMPOTENCY)_(?:KEY|SALT))`;
const SECRET_VARIABLE = new RegExp(`^${VARIABLE}$`);
const SECRET_NAME = new RegExp(`(?:${NAMES}|^pass)$`, 'i');
const QUOTED = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|\\"[^"\n]*?\\"`;
const BARE = String.raw`[^\s"'\\&,;(){}\[\]<>]+`;
const GIVEN = String.raw`\\?["']?[ \t]*(?:=>|[:=])[ \t]*`;
/** As after a job's name, in "reset-password: paused since noon". */
const NOT_PROSE = String.raw`(?!(?<=:[ \t])(?:[a-z]+|\d{1,7})[ ,])`;
const SCHEMES = String.raw`Bearer|Basic|Token|Bot|Digest|OAuth|ApiKey|Key|Negotiate|SharedKey|AWS4[\w-]*`;

const hide = (value: string): string => {
  const quote = /^\\?["']/.exec(value)?.[0] ?? '';
  return quote + MASK + quote;
};
const hideValue = (whole: string, name = '', value = ''): string =>
  /^(null|undefined|true|false|''|""|["'](include|omit|same-origin)["'])$/.test(value)
    ? whole
    : name + hide(value);
const pattern = (source: string): RegExp => new RegExp(source, 'gi');

type Rule = [RegExp, (whole: string, ...groups: string[]) => string];

const RULES: Rule[] = [
  [/(-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]*/g, (_, start = '') => start + MASK],
  // A password as people type it may have any character. Digits and a slash are a port.
  [
    /(:\/\/[^\s/:"']{0,200}:)(?!\d{1,5}[/?#])(?:(?!:\/\/)[^\s"]){1,500}@/g,
    (_, start = '') => `${start}${MASK}@`,
  ],
  [/(:\/\/)[\w.~%-]{16,500}(?=(?::\*\*\*|:)?@)/g, (_, start = '') => start + MASK],
  [new RegExp(`(${VARIABLE}=)(${QUOTED}|${BARE})`, 'g'), hideValue],
  [pattern(`([?&](?:key|sig|code|jwt)=)(${BARE})`), hideValue],
  // As Node shows a list of values, or a header's name beside its value.
  [
    pattern(String.raw`((?:${NAMES})${GIVEN}\[\s*)((?:(?:${QUOTED})[\s,]*)+)`),
    (_, name = '', list = '') => name + list.replace(new RegExp(QUOTED, 'g'), hide),
  ],
  [pattern(`((?:${NAMES})${GIVEN})(${QUOTED})`), hideValue],
  [
    pattern(String.raw`(authorization:[ \t]*(?:${SCHEMES}) |cookie:[ \t]*(?=[\w.-]{1,100}=))([^\r\n"'\\]+)`),
    hideValue,
  ],
  [
    pattern(`((?:${HEADERS}|${PASSWORDS}|[_-](?:${WORDS}))${GIVEN}|(?:${WORDS})=)${NOT_PROSE}(${BARE})`),
    hideValue,
  ],
  [
    pattern(String.raw`((?<!:)(?:${WORDS})${GIVEN})((?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{12,}(?![\w:]))`),
    hideValue,
  ],
  [pattern(String.raw`(--(?:[a-z]{1,20}-){0,3}(?:${NAMES}) +)(${QUOTED}|[^\s"'-]\S*)`), hideValue],
  [
    /(\s(?:-u|--user)[ =]["']?[^\s:"']{1,100}:|\b(?:mysql|mariadb)[^\n]{0,300}? -p|\bsshpass -p ?|\bredis-cli [^\n]{0,300}?-a )("[^"\n]*"|'[^'\n]*'|[^\s"']+)/g,
    hideValue,
  ],
  [
    /(\b(?:Bearer|Basic) )((?=[\w.~+/=-]{0,200}[\d_=A-Z.-])[\w.~+/=-]{8,})/g,
    (whole, scheme = '', value = '') => (/^[A-Z][a-z]+\.?$/.test(value) ? whole : scheme + MASK),
  ],
  [
    /(hooks\.slack\.com\/services\/|discord(?:app)?\.com\/api\/webhooks\/|api\.telegram\.org\/bot)[\w/:-]+/g,
    (_, start = '') => start + MASK,
  ],
  // In a list of arguments, in SQL, and in XML.
  [
    pattern(
      `(["']--(?:[a-z]{1,20}-){0,3}(?:${NAMES})["'],\\s*|(?:password|identified by) +(?='))(${QUOTED})`,
    ),
    hideValue,
  ],
  [pattern(`(<(?:${NAMES})>)([^<]+)`), hideValue],
  // Keys that their issuers give a form of their own.
  [
    /(?<![\w-])(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?:AKIA|ASIA)[A-Z0-9]{16}\b|(?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-(?:ant|proj)-|AIza)[\w-]{10,})/g,
    () => MASK,
  ],
];

/** Most lines have nothing to mask, and one search shows that. */
const HINT = new RegExp(
  String.raw`${NAMES}|_(?:key|salt)\b|://|identified by|PRIVATE KEY|[?&](?:key|sig|code|jwt)=| -[upa]|--user|Bearer |Basic |eyJ|A[KS]IA|k_(?:live|test)|whsec_|gh[pousr]_|_pat_|glpat-|xox|sk-|AIza|slack\.com`,
  'i',
);
/** As a generated password is, and no host or database name. */
const RANDOM = /^(?=.*\d)(?=.*[a-z])(?:(?=.*[A-Z])[^\s.:]{12,}|[^\s.:_-]{20,})$/;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|[[\]{}]/g;

/** Longest first, so that a part never leaves the rest of its whole in view. */
let known: string[] = [];
/** Those of them that are no guess. */
let declared: string[] = [];

/** Masks a value from now on, in the forms in which it is likely to be shown. */
export function rememberSecret(value: string, isGuess = false): void {
  // A key's lines may be shown one by one. Those of JSON hold its other fields too.
  const lines = /^\s*\{/.test(value) ? [] : value.split(/\r?\n/).filter((line) => line.length >= 16);
  const parts = [value.trim(), ...lines, ...credentialsIn(value)];
  const forms = parts.filter((part) => part.length >= MIN_SECRET_LENGTH).flatMap(formsOf);
  const withForms = (list: string[]): string[] =>
    [...new Set([...list, ...forms])].sort((a, b) => b.length - a.length);
  known = withForms(known);
  if (!isGuess) declared = withForms(declared);
}

function formsOf(text: string): string[] {
  const bytes = Buffer.from(text);
  // Within a longer text, base64 depends on where the value starts, and its last digits on what follows.
  const inBase64 = [0, 1, 2].map((skip) =>
    bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString('base64'),
  );
  return [
    text,
    JSON.stringify(text).slice(1, -1),
    text.replaceAll('\\', '\\\\'),
    // As `set -x` quotes it.
    text.replaceAll(`'`, `'\\''`),
    encodeURIComponent(bytes.toString()),
    String(new URLSearchParams({ v: text })).slice(2),
    bytes.toString('base64'),
    ...inBase64,
    // As JSON.parse quotes the start of what it refuses.
    `"${text.slice(0, 10)}"...`,
  ].filter((form) => form.length >= MIN_SECRET_LENGTH);
}

/** The password in a connection string, or in a secret that is JSON, is used by itself. */
function credentialsIn(value: string): string[] {
  // Go's MySQL driver and Oracle's have no `://`.
  const inUrls = [
    ...value.matchAll(/(?::\/\/[^\s/:]*:|^[\w.-]+:(?!\/\/|\w+:)|^jdbc:oracle:\w+:\w+\/)([^\s"]+)@/g),
  ].flatMap(([, password = '']) => [password, attempt(() => decodeURIComponent(password)) ?? password]);
  // Semicolons part the pairs for ADO.NET and ODBC, and spaces for libpq.
  const end = value.includes(';') ? ';' : String.raw`\s&`;
  const pairs = [
    ...value.matchAll(
      new RegExp(String.raw`(\w+) *= *(?:"([^"]*)"|'([^']*)'|\{([^}]*)\}|([^${end}]*))`, 'g'),
    ),
  ];
  const inPairs = pairs.flatMap(([, name = '', ...texts]) =>
    SECRET_NAME.test(name) ? texts.join('').trim() : [],
  );
  const fields = [...value.matchAll(/"([^"]+)"\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")/g)];
  const inFields = fields.flatMap(([, name = '', json = '']) => {
    const text = attempt((): string => JSON.parse(json)) ?? '';
    const isCredential =
      fields.length === 1 ||
      /pass|pwd|secret|token|key|auth|credential|salt/i.test(name) ||
      RANDOM.test(text);
    return isCredential ? [text, ...credentialsIn(text)] : credentialsIn(text);
  });
  return [...inUrls, ...inPairs, ...inFields];
}

/** The function's own AWS credentials, and any other variable that is named like one. */
export function rememberEnvironment(variables: Record<string, string | undefined>, minLength = 12): void {
  for (const [name, value = ''] of Object.entries(variables)) {
    const isNamedSo =
      (SECRET_NAME.test(name) || SECRET_VARIABLE.test(name)) && !/^(PWD|ONETICK_.*)$/.test(name);
    if (isNamedSo && value.length >= minLength) rememberSecret(value, !name.startsWith('AWS_'));
  }
}

export function redact(text: string): string {
  const masked = withoutValues(text, known);
  return HINT.test(masked) ? RULES.reduce((rest, [from, to]) => rest.replace(from, to), masked) : masked;
}

function withoutValues(text: string, values: string[]): string {
  return values.reduce((rest, secret) => rest.replaceAll(secret, MASK), text);
}

/** For a job's result, which a program must get back as it was. So nothing is masked on a guess. */
export function redactResult(json: string): string {
  if (declared.length === 0) return json;
  return json.replace(JSON_TOKEN, (token, colon = '') =>
    token.startsWith('"') ? editLiteral(token, colon, (text) => withoutValues(text, declared)) : token,
  );
}

/**
 * It stays JSON, and all but its strings stays to the letter. Every string under a name such as `password` is masked.
 * What is under the name `except` is left as it is.
 */
export function redactJson(json: string, except?: string): string {
  if (known.length === 0 && !HINT.test(json)) return json;
  type Field = 'secret' | 'excepted' | undefined;
  const within: Field[] = [];
  let field: Field;
  return json.replace(JSON_TOKEN, (token, colon = '') => {
    if (token === '[' || token === '{') within.push(field);
    else if (token === ']' || token === '}') within.pop();
    if (colon || !token.startsWith('"')) field = within.at(-1);
    if (!token.startsWith('"') || field === 'excepted') return token;
    if (!colon) return field && token !== '""' ? `"${MASK}"` : editLiteral(token, '', redactText);
    const name = token.slice(1, -colon.length - 1);
    field ??=
      name === except
        ? 'excepted'
        : SECRET_NAME.test(name) || SECRET_VARIABLE.test(name)
          ? 'secret'
          : undefined;
    return editLiteral(token, colon, redact);
  });
}

function redactText(text: string): string {
  return /^[[{]/.test(text) && attempt(() => JSON.parse(text)) !== undefined
    ? redactJson(text)
    : redact(text);
}

function editLiteral(token: string, colon: string, edit: (text: string) => string): string {
  const text: string = JSON.parse(token.slice(0, token.length - colon.length));
  const edited = edit(text);
  return edited === text ? token : JSON.stringify(edited) + colon;
}

/** For plain data. */
export function redactValue<Value>(value: Value, except?: string): Value {
  const json = JSON.stringify(value);
  const masked = redactJson(json, except);
  return masked === json ? value : JSON.parse(masked);
}

/** For a secret that is one line. The console saves it as a key and a value, unless told otherwise. */
export function onlyValueOf(secret: string): string {
  const parsed: unknown = attempt(() => JSON.parse(secret));
  const values = typeof parsed === 'object' ? Object.values({ ...parsed }) : [];
  return (values.length === 1 ? String(values[0]) : secret).trim();
}

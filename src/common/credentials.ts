// Recognizes credentials in options and in data, which are not among the configured secrets.

// A test compares these two with the patterns in the plugin's Credentials.scala.
export const KEYWORDS: string =
  '(?i:secret|passw(?:or)?d|passphrase|pwd|token(?!iz)|credential|authorization|' +
  'auth(?-i:(?![a-z]|OR))|cookie|signature|(?:api|access|account|private|license)[._-]?key)';
export const DESCRIPTIVE_SUFFIX: string =
  '(?i:type|mode|name|file|path|url|provider|mechanism|column|field)$';

const CREDENTIAL_NAME = new RegExp(`${KEYWORDS}|^(?i:sig)$`);
const DESCRIPTIVE_NAME = new RegExp(DESCRIPTIVE_SUFFIX);

/** A name such as `tokenFile` or `auth.type` only describes a credential. */
export function isCredentialName(name: string): boolean {
  return CREDENTIAL_NAME.test(name) && !DESCRIPTIVE_NAME.test(name);
}

/** Each pattern's first group precedes the credential, which is the rest of the match. */
const CREDENTIAL_PATTERNS = [
  // A URL's password, also if `inspect` has truncated the string inside it.
  /(:\/\/[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@|'\.\.\. \d+ more|…)/g,
  // A query parameter.
  new RegExp(String.raw`([?&][\w.-]{0,40}(?:${KEYWORDS}|key|sig)=)[^\s&#'"\x60]+`, 'gi'),
  // A parameter of a connection string.
  new RegExp(String.raw`(${KEYWORDS}=)[^\s;&#'"\x60]+`, 'g'),
  // The string value of a field, a map entry, a named column or a JSON property. In data, `token`
  // alone is usually a word of a text, as in a parser's error.
  new RegExp(
    String.raw`((?!(?<![\w.-])token)(?:${KEYWORDS}|secret[_-]?key)['"]?\s?(?::|=>?)\s?(['"\x60]))(?:\\.|(?!\2)[^\\\n]){1,4000}`,
    'gi',
  ),
];

/** Call this after redaction, which may not recognize the rest of a partly masked secret. */
export function maskCredentials(text: string): string {
  return CREDENTIAL_PATTERNS.reduce(
    (masked, pattern) => masked.replace(pattern, '$1[secret]'),
    text,
  );
}

// Masks secrets by their form or their name. That finds those which provision was never told, as in a program's log.
import { withoutLogins } from '../../inventory/credentials.js';
import { MASK } from '../../inventory/secret.js';

const NAME = String.raw`(?:pass(?:word|wd|phrase)|(?<![a-z])pass|(?<![a-z])pwd|secret|token|credentials?|(?<![a-z])auth|signature|(?:[-_.]|api|access|private|secret|certificate|license)key(?:-data|_id)?)`;
/** Quoted, perhaps inside another quoted text, or else one word. */
const VALUE = String.raw`(?:\\"(?:(?!\\").)*\\"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\S+)`;
const HARMLESS = String.raw`(?!["']?(?:true|false|null|/(?:etc|var|run)/[\w./-]*|\(hidden\))["']?(?:[\s,]|$)|[{[]\s*$)`;

/** What the first group matches is kept. */
const SECRETS: readonly RegExp[] = [
  /()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[^]*?(?:-----END [A-Z ]*-----|$)/g,
  // A JSON web token goes before the rules for base64, which would take a part of it and leave its signature.
  /()\beyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?/g,
  // A line of a key by itself, and the line on which kubeadm prints its certificate key.
  /^([ \t]*)[A-Za-z0-9+/]{60,}={0,2}(?=\r?$)/gm,
  /(certificate[ -]?key\W{1,6}n?)[0-9a-f]{64}/gi,
  // A key or a kubeconfig's data in base64, and a bootstrap token.
  /()(?:LS0tLS1CRUdJTi|(?<![A-Za-z0-9+])(?=[A-Za-z0-9+/]{0,80}[A-Z])(?=[A-Za-z0-9+/]{120}))[A-Za-z0-9+/]+=*/g,
  /()(?<![a-z0-9])[a-z0-9]{6}\.[a-z0-9]{16}(?![a-z0-9])/g,
  /(authorization\\?["']?[ \t]*[=:][ \t]*)(?!\{?\s*$)(?:\[[^\]\n]*\]|(?:\\?["'])?(?:Basic|Bearer|Token|Negotiate) +\S+|\S{16,})/gim,
  /(\b(?:Basic|Bearer) +)(?=\S*[\d=A-Z])[\w.~+/=-]{12,}/g,
  // In a config the value is the rest of its line, and in a log it is one word.
  new RegExp(String.raw`^([ \t]*(?:export )?[\w.-]{0,60}${NAME}[ \t]*[=:][ \t]*)${HARMLESS}\S.*`, 'gim'),
  new RegExp(
    String.raw`((?<!/)${NAME}\\?["']?[ \t]*[=:][ \t]*)${HARMLESS}(?!Get "|failed |\*{8}(?:\s|$))${VALUE}`,
    'gim',
  ),
  new RegExp(String.raw`((?:--[\w-]{0,40}${NAME}|\bauth_pass|\bsshpass -p)[ \t]+)(?!-)${HARMLESS}${VALUE}`, 'gim'),
  // Db2's CONNECT and ATTACH.
  new RegExp(String.raw`(\buser +\S+ +using +)${VALUE}`, 'gi'),
];

const KEY_END = /-----END [A-Z ]*PRIVATE KEY/;
const KEY_LINE = /(?<=^| )[A-Za-z0-9+/=*]+\r?$/;

/** A log can begin in the middle of a key, which is then known only by its last line. */
function withoutKeyEnds(text: string): string {
  if (!KEY_END.test(text)) return text;
  let inKey = false;
  const masked = (line: string): string => {
    inKey = KEY_END.test(line) || (inKey && KEY_LINE.test(line));
    return inKey ? line.replace(KEY_LINE, MASK) : line;
  };
  return text.split('\n').reverse().map(masked).reverse().join('\n');
}

export function scrubbed(text: string): string {
  return withoutKeyEnds(SECRETS.reduce((rest, secret) => rest.replace(secret, `$1${MASK}`), withoutLogins(text)));
}

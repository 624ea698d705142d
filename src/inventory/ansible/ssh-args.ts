import { splitWords } from './words.js';

const FLAGS_WITH_VALUE = 'BbcDEeFIiJLlmOoPpQRSWw';
const FLAG_KEYWORDS: Record<string, string> = { J: 'ProxyJump', i: 'IdentityFile', p: 'Port', l: 'User' };
// One connection to each host stays open anyway, and nothing is forwarded over it.
const NEEDLESS = /^(-[ACqtTvx]|Control(Master|Path|Persist)|ForwardAgent)$/i;

export interface SshArguments {
  /** ssh_config options in the order given. */
  readonly options: [keyword: string, value: string][];
  readonly configFile?: string;
  readonly ignored: string[];
}

/** Reads a command line of ssh. Gives undefined if a quote is left open. */
export function parseSshArguments(line: string): SshArguments | undefined {
  const words = splitWords(line, { comments: false })?.map(({ text }) => text);
  if (!words) return undefined;
  const options: SshArguments['options'] = [];
  const ignored: string[] = [];
  let configFile: string | undefined;
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const flag = word.startsWith('-') ? word.charAt(1) : '';
    const value = flag && FLAGS_WITH_VALUE.includes(flag) ? word.slice(2) || (words.shift() ?? '') : '';
    const [, keyword = FLAG_KEYWORDS[flag], setting = value] =
      (flag === 'o' && /^(\w+)\s*[=\s]\s*(.*)$/s.exec(value)) || [];
    if (NEEDLESS.test(keyword ?? word)) continue;
    if (flag === 'F') configFile = value;
    else if (keyword) options.push([keyword, setting]);
    else ignored.push(flag ? `-${flag}` : 'a word that is not an option');
  }
  return { options, configFile, ignored };
}

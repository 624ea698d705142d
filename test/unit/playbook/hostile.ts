import fc from 'fast-check';

const PIECES = [
  `'`,
  '"',
  '\\',
  '\n',
  ' ',
  '$(echo ran)',
  '`echo ran`',
  '$HOME',
  '${x}',
  '; echo ran;',
  '*',
  '#',
  '%',
  '&',
  '$&',
  '-n',
  '<%= 1 + 1 %>',
  '<%',
  '%>',
  'EOF',
  'é',
  'a',
];

/** Text made of what shells, templates and replacement patterns give a meaning. Run by mistake, it only prints. */
export const hostileText = fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => pieces.join(''));

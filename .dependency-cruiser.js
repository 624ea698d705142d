// The import rules of docs/architecture.md. They cover dynamic imports and imports of types too.
const LAYERS = [
  'cli',
  'report',
  'run',
  'playbook',
  'tasks',
  'cluster',
  'platform',
  'bundle',
  'resources',
  'facts',
  'engine',
  'ssh',
  'inventory',
];
const API = '^src/(index|api|toolkit)\\.ts$';

const rule = (name, from, to) => ({ name, severity: 'error', from, to });

export default {
  forbidden: [
    ...LAYERS.slice(1).map((layer, index) =>
      rule(
        'imports-point-down',
        { path: `^src/${layer}/` },
        { path: [`^src/(${LAYERS.slice(0, index + 1).join('|')})/`, API] },
      ),
    ),
    rule('every-folder-is-a-layer', { path: '^src/' }, { path: '^src/[^/]+/', pathNot: `^src/(${LAYERS.join('|')})/` }),
    rule('api-knows-no-cli', { path: API }, { path: '^src/(cli|report)/' }),
    rule('source-knows-no-tests', { path: '^src/' }, { path: '^(lab|test|bench|scripts)/' }),
    // Types are gone at run time, so a cycle through one cannot depend on the order of imports.
    rule('no-cycles', { path: '^src/' }, { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } }),
    rule(
      'no-feature-imports-another',
      { path: '^src/tasks/([^/]+)/' },
      { path: '^src/tasks/', pathNot: '^src/tasks/$1/' },
    ),
    rule(
      'no-add-on-imports-another',
      { path: '^src/tasks/addons/([^/]+)/' },
      { path: '^src/tasks/addons/[^/]+/', pathNot: '^src/tasks/addons/$1/' },
    ),
    rule('os-family-stays-behind-platform', { pathNot: '^src/platform/' }, { path: '^src/platform/[^/]+/' }),
    rule(
      'pod-network-stays-behind-its-interface',
      { pathNot: '^src/cluster/networks/' },
      { path: '^src/cluster/networks/[^/]+/' },
    ),
  ],
  options: { tsPreCompilationDeps: true, tsConfig: { fileName: 'tsconfig.json' }, exclude: 'node_modules' },
};

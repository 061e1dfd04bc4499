// @ts-check
import js from '@eslint/js';

// These files of the console are older than this check.
const older = [
  'alerts', 'api', 'app', 'backups', 'chart', 'dom', 'fleet', 'graph', 'layout', 'live', 'node', 'report', 'run', 'tree', 'types', 'widgets',
];

export default [
  { ignores: older.map((name) => `**/static/${name}.js`) },
  js.configs.recommended,
  {
    rules: {
      // The type checker finds undefined names, and it knows the browser's.
      'no-undef': 'off',
      eqeqeq: 'error',
      'no-eval': 'error',
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
];

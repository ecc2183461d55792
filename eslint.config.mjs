import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['build/', 'build-*/', 'tests/apps/next/'] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
];

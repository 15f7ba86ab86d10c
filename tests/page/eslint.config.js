import js from '@eslint/js';
import globals from 'globals';

// Descriptions are hostile text, so the page never parses a string as markup.
const MARKUP = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe'].map((property) => ({ property }));

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'no-eval': 'error',
      'no-restricted-properties': ['error', ...MARKUP],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  { files: ['tests/page/**'], languageOptions: { globals: globals.node } },
];

import { expect, test } from 'vitest';
import { asText } from '../../protocol/text.ts';

test('markup in a summary is escaped, and ordinary punctuation is left alone', () => {
  expect(asText('# ![a](b) <i> _c_ &lt;')).toBe(String.raw`\# !\[a\](b) \<i> \_c\_ \&lt;`);
  expect(asText('Fix test_slug.py && #12 | now!')).toBe('Fix test_slug.py && #12 | now!');
});

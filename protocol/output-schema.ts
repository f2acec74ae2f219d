import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { messageOf, UsageError } from './errors.ts';
import { preview } from './text.ts';

/** Returns a function that says what is wrong with an answer, if anything. */
export function compileOutputSchema(schema: unknown): (answer: string) => string | undefined {
  try {
    if (typeof schema !== 'object' || !schema || Array.isArray(schema)) throw new Error('it must be a JSON object');
    const { $schema, ...rest } = schema as Record<string, unknown>;
    const options = { strict: false, allErrors: true, validateFormats: false };
    const ajv = String($schema).includes('draft-0') ? new Ajv(options) : new Ajv2020(options);
    // With Ajv's own `$async`, the check would return a promise, and every answer would pass.
    const validate = ajv.compile({ ...rest, $async: false });
    return (answer) => {
      try {
        return validate(JSON.parse(answer))
          ? undefined
          : ajv.errorsText(validate.errors?.slice(0, 10), { dataVar: 'answer' });
      } catch (error) {
        return `the answer is not JSON: ${preview(messageOf(error), 200)}`;
      }
    };
  } catch (error) {
    throw new UsageError(`The output schema is not a valid JSON Schema: ${preview(messageOf(error), 300)}`);
  }
}

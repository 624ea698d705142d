import * as z from 'zod';
import { core, hostSchema, nestedSchema } from '../src/inventory/core-schema.js';
import { mapValues } from '../src/inventory/data.js';
import { createFields } from '../src/inventory/reader.js';
import type { Section } from '../src/inventory/section.js';

type JsonSchema = z.core.JSONSchema._JSONSchema;

function orNull(schema: JsonSchema): JsonSchema {
  if (typeof schema === 'boolean') return schema;
  const { type, anyOf, enum: words } = schema;
  const types = [type ?? []].flat();
  if (types.includes('null') || anyOf?.some((branch) => branch.type === 'null')) return schema;
  return {
    ...schema,
    ...(type && { type: [...types, 'null'] as never }),
    ...(anyOf && { anyOf: [...anyOf, { type: 'null' }] }),
    ...(words && { enum: [...words, null] }),
  };
}

/** The JSON Schema of a native inventory, for editors. */
export function inventoryJsonSchema(sections: readonly Section<unknown>[]): object {
  const fields = createFields('.');
  const hosts = z.record(z.string(), hostSchema(fields)).describe('The hosts, by name');
  const base = z.string().describe('An inventory whose settings and hosts this one inherits');
  const parts = [...Object.values(core), ...sections].map((part) => [part.key, part.schema(fields).nullish()] as const);
  const schema = nestedSchema([['extends', base], ['hosts', hosts], ...parts]).meta({ title: 'provision inventory' });
  return z.toJSONSchema(schema, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
    override: ({ zodSchema, jsonSchema, path }) => {
      // An instance of a class cannot be written in a file.
      if (zodSchema._zod.def.type === 'custom') jsonSchema.not = {};
      // A base may leave any key to the file that extends it, so only the items of a list must be complete.
      if (path.includes('items')) return;
      delete jsonSchema.required;
      // In a file with `extends`, null takes a key back.
      if (jsonSchema.properties) jsonSchema.properties = mapValues(jsonSchema.properties, orNull);
      const others = jsonSchema.additionalProperties;
      if (others) jsonSchema.additionalProperties = orNull(others);
    },
  });
}

// Writes the inventory's JSON Schema from the validator.
import { writeFile } from 'node:fs/promises';
import { inventoryJsonSchema } from '../src/inventory/json-schema.js';
import { sections } from '../src/tasks/features.js';

const file = new URL('../schema/inventory.schema.json', import.meta.url);
await writeFile(file, `${JSON.stringify(inventoryJsonSchema(sections), null, 2)}\n`);

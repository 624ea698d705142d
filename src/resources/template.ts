import { readFile } from 'node:fs/promises';
import { packagePath } from '../package-root.js';

/** Renders a file of templates/ with EJS. `<%= %>` inserts text as it is, and `<%- json(value) %>` any value safely into YAML. */
export async function renderTemplate(name: string, values: Readonly<Record<string, unknown>>): Promise<string> {
  const [{ default: ejs }, template] = await Promise.all([
    import('ejs'),
    readFile(packagePath(`templates/${name}`), 'utf8'),
  ]);
  return ejs.render(template, { ...values, json: (value: unknown) => JSON.stringify(value) }, { escape: String });
}

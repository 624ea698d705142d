import type { Resource } from '../../engine/task.js';
import { file } from '../../resources/file.js';
import type { Destination, HpuSettings } from './hpu-settings.js';

/** It has no comment, as IBM does not say that this file may. */
export function renderDestinations(destinations: readonly Destination[]): string {
  const sections = destinations.map(({ type, ...values }) => {
    const lines = Object.entries(values).flatMap(([key, value]) =>
      value === undefined ? [] : `${key}=${typeof value === 'string' ? value : value.reveal()}\n`,
    );
    return `[${type}]\n${lines.join('')}`;
  });
  return sections.join('\n');
}

export function hpuFile({ path, owner, destinations }: HpuSettings): Resource {
  return file({ path, owner, content: renderDestinations(destinations), secret: true });
}

import { existsSync } from 'node:fs';
import { InputError } from '../inventory/errors.js';
import type { Flags } from './flags.js';

export const DEFAULT_FILE = 'inventory.yml';

/** The inventory that the FILE argument or `-i` names, or else the one in this folder. */
export function inventoryFile(argument: string | undefined, { inventory }: Flags): string {
  if (argument === '') throw new InputError('the name of the inventory is empty');
  if (argument !== undefined && inventory !== undefined) {
    throw new InputError(`two inventories were named, ${argument} and ${inventory}; give one`);
  }
  const named = argument ?? inventory;
  if (named !== undefined) return named;
  if (existsSync(DEFAULT_FILE)) return DEFAULT_FILE;
  throw new InputError(`there is no ${DEFAULT_FILE} here. Name an inventory, or write one with \`provision init\`.`);
}

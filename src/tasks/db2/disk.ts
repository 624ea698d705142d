import { imageFolders } from '../../cluster/docker-store.js';
import type { CheckContext, HostReader } from '../../engine/context.js';
import { freeDiskMb } from '../../facts/system.js';

export const LEAST_DISK_MB = 1024;

export interface Room {
  readonly folder: string;
  readonly freeMb: number;
}

export async function roomFor({ read }: HostReader, folder: string): Promise<Room> {
  return { folder, freeMb: await read(freeDiskMb(folder)) };
}

function tightest(rooms: readonly Room[]): Room {
  return rooms.reduce((least, room) => (room.freeMb < least.freeMb ? room : least));
}

export async function roomForImage(context: CheckContext): Promise<Room> {
  const folders = await imageFolders(context);
  return tightest(await Promise.all(folders.map((folder) => roomFor(context, folder))));
}

export function describeRoom({ folder, freeMb }: Room): string {
  return `${freeMb} MB free for ${folder}`;
}

import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { link, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { asset } from '../paths.js';
import { thriftyEnvironment } from '../thrift.js';
import { cached } from './cache.js';
import { folderLayer, programsSchema, sharedLayer } from './layer.js';

const PATH = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** https://github.com/opencontainers/image-spec/blob/main/config.md#properties */
const configSchema = z.looseObject({ Env: z.array(z.string()).optional() });

const definitionSchema = z.strictObject({
  /** The full names that it is served under. */
  names: z.array(z.string()).default([]),
  /** From lab/layers/, bottom first. */
  layers: z.array(z.string()).default([]),
  programs: programsSchema.optional(),
  config: configSchema.default({}),
});

export function imageDefinition(name: string): z.infer<typeof definitionSchema> {
  const file = asset('images', name, 'image.yml');
  const result = definitionSchema.safeParse(parse(readFileSync(file, 'utf8')));
  if (!result.success) throw new Error(`${file}: ${z.prettifyError(result.error)}`);
  return result.data;
}

/** The image defined in lab/images/NAME/. */
export function folderImage(name: string, moreLayers: Promise<string>[] = []): Promise<string> {
  const { layers, programs, config } = imageDefinition(name);
  return image(name, [...layers.map(sharedLayer), ...moreLayers, folderLayer(asset('images', name), programs)], config);
}

/** A folder with an OCI image's blobs, each named by its digest, and the manifest's digest in the file `digest`. */
export async function image(
  name: string,
  pending: Promise<string>[],
  config: z.infer<typeof configSchema>,
): Promise<string> {
  const sources = await Promise.all(pending);
  const settings = { ...config, Env: [PATH, ...thriftyEnvironment(), ...(config.Env ?? [])] };
  return cached(`image-${name}`, [sources, settings], async (folder) => {
    const describe = (type: string, digest: string): { mediaType: string; digest: string; size: number } => ({
      mediaType: `application/vnd.oci.image.${type}`,
      digest,
      size: statSync(join(folder, digest)).size,
    });
    const store = async (value: object): Promise<string> => {
      const digest = `sha256:${createHash('sha256').update(JSON.stringify(value)).digest('hex')}`;
      await writeFile(join(folder, digest), JSON.stringify(value));
      return digest;
    };

    const digests = await Promise.all(
      sources.map(async (source) => {
        const digest = readFileSync(join(source, 'digest'), 'utf8');
        await link(join(source, 'layer.tar'), join(folder, digest));
        return digest;
      }),
    );
    const configDigest = await store({
      architecture: 'amd64',
      os: 'linux',
      config: settings,
      rootfs: { type: 'layers', diff_ids: digests },
    });
    const manifestDigest = await store({
      schemaVersion: 2,
      mediaType: 'application/vnd.oci.image.manifest.v1+json',
      config: describe('config.v1+json', configDigest),
      layers: digests.map((digest) => describe('layer.v1.tar', digest)),
    });
    await writeFile(join(folder, 'digest'), manifestDigest);
  });
}

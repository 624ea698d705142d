// Makes archives from a list, with any names, as no packing program would.
import { crc32, deflateRawSync } from 'node:zlib';
import { Header } from 'tar';

export interface Packed {
  name: string;
  text?: string;
  mode?: number;
  symlink?: string;
  hardLink?: string;
  type?: 'FIFO';
}

export function tarOf(items: Packed[]): Buffer {
  const blocks = items.flatMap(({ name, text = '', mode = 0o644, symlink, hardLink, type }) => {
    const [head, body] = [Buffer.alloc(512), Buffer.from(text)];
    const kind = type ?? (symlink ? 'SymbolicLink' : hardLink ? 'Link' : name.endsWith('/') ? 'Directory' : 'File');
    const fields = { path: name, mode, size: body.length, linkpath: symlink ?? hardLink, uid: 1234, gid: 1234 };
    new Header({ ...fields, type: kind, mtime: new Date(0) }).encode(head);
    return [head, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

function numbers(...fields: [bytes: number, value: number][]): Buffer {
  return Buffer.concat(
    fields.map(([bytes, value]) => {
      const field = Buffer.alloc(bytes);
      field.writeUIntLE(value, 0, bytes);
      return field;
    }),
  );
}

/** Texts of over 20 bytes are deflated, and shorter ones stored. */
export function zipOf(items: Packed[]): Buffer {
  const [files, index]: Buffer[][] = [[], []];
  for (const { name, text = '', mode = 0o644, symlink } of items) {
    const [title, body] = [Buffer.from(name), Buffer.from(symlink ?? text)];
    const data = body.length > 20 ? deflateRawSync(body) : body;
    const method = data === body ? 0 : 8;
    const sizes = numbers([4, crc32(body)], [4, data.length], [4, body.length], [2, title.length], [2, 0]);
    const shared = Buffer.concat([numbers([2, 20], [2, 0], [2, method], [4, 0]), sizes]);
    const bits = (symlink ? 0o120000 : name.endsWith('/') ? 0o40000 : 0o100000) | mode;
    const place = numbers([6, 0], [4, bits * 2 ** 16], [4, Buffer.concat(files).length]);
    index.push(numbers([4, 0x02014b50], [2, 0x031e]), shared, place, title);
    files.push(numbers([4, 0x04034b50]), shared, title, data);
  }
  const [body, list] = [Buffer.concat(files), Buffer.concat(index)];
  const counts = numbers([4, 0], [2, items.length], [2, items.length], [4, list.length], [4, body.length], [2, 0]);
  return Buffer.concat([body, list, numbers([4, 0x06054b50]), counts]);
}

import { isProvisioned } from '../../cluster/addresses.js';
import { hostCommand, type Finding, type HostExamination } from '../../cluster/diagnosis.js';
import { collect } from '../../cluster/live.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { linesOf, wordsOf } from '../../facts/text.js';
import { sh } from '../../ssh/script.js';

const FOLDERS = [
  ...['/', '/etc', '/run', '/var/log', '/var/log/pods'],
  ...['kubelet', 'containerd', 'docker', 'etcd'].map((name) => `/var/lib/${name}`),
];
const FULL = { percent: 5, kb: 2 ** 20, inodePercent: 1 };
/** By default the kubelet starts to evict pods at these. */
const LOW = { percent: 15, inodePercent: 5 };
const JOURNAL = /^\/(var|run)\/log\/journal/;

interface FileSystem {
  readonly mount: string;
  readonly readOnly: boolean;
  readonly sizeKb: number;
  readonly freeKb: number;
  /** 0 on a file system that has no fixed number of them. */
  readonly inodes: number;
  readonly freeInodes: number;
}

const fileSystems: Fact<FileSystem[]> = namedFact(
  'disk usage',
  sh`set -eo pipefail
    for folder in ${FOLDERS}; do
      [ -d "$folder" ] || continue
      space=$(stat -f -c '%S %b %a %c %d' "$folder/")
      mount=$(findmnt -rn -o TARGET,OPTIONS -T "$folder/" | tail -n 1)
      echo "$(stat -c %d "$folder/") $space $mount"
    done`,
  ({ stdout }) => {
    const rows = linesOf(stdout).map(wordsOf);
    const distinct = rows.filter((row) => row === rows.find(([device]) => device === row[0]));
    return distinct.map((row) => {
      const [, block = 0, blocks = 0, free = 0, inodes = 0, freeInodes = 0] = row.map(Number);
      const [mount = '', options = ''] = row.slice(6);
      const [sizeKb, freeKb] = [(blocks * block) / 1024, (free * block) / 1024];
      return { mount, readOnly: options.split(',').includes('ro'), sizeKb, freeKb, inodes, freeInodes };
    });
  },
  { timeoutSeconds: 20 },
);

interface Use {
  readonly path: string;
  readonly amount: number;
}

/** The deepest of the largest files and folders. A large disk is searched only for as long as the limit allows. */
function largestIn(mount: string, unit: 'space' | 'inodes'): Fact<Use[]> {
  const options = unit === 'space' ? ['-ak', '-t', '1M'] : ['--inodes', '-t', '100'];
  const parse = ({ stdout }: { stdout: string }): Use[] => {
    const all = [...stdout.matchAll(/^(\d+)\t(.+)/gm)].map(([, amount, path = '']) => ({
      path,
      amount: Number(amount),
    }));
    const isInside = (inner: Use, { path }: Use): boolean => inner.path.startsWith(path.replace(/\/?$/, '/'));
    const holdsMost = (outer: Use): boolean =>
      all.some((inner) => inner !== outer && isInside(inner, outer) && inner.amount > outer.amount / 3);
    const kept = all.filter((use) => !holdsMost(use));
    return kept.filter((use) => !kept.some((outer) => outer !== use && outer.path !== mount && isInside(use, outer)));
  };
  const script = sh`timeout 10 du -x ${options} ${mount} | sort -rn | head -n 100`;
  return namedFact(`use of ${unit} in ${mount}`, script, parse, { codes: 'any', slow: true });
}

function size(kb: number): string {
  return kb < 2 ** 20 ? `${Math.round(kb / 1024)} MB` : `${(kb / 2 ** 20).toFixed(1)} GB`;
}

async function findingsOn({ host, read, inventory }: FleetReader & HostReader, disk: FileSystem): Promise<Finding[]> {
  const { mount, sizeKb, freeKb, inodes, freeInodes } = disk;
  const about = { area: 'disk', host: host.name } as const;
  if (disk.readOnly) {
    const advice =
      'The kernel does this after a disk error, so read `dmesg` on the host first. If the disk is sound, mount it for writing again.';
    const command = hostCommand(inventory, host.name, sh`mount -o remount,rw ${mount}`);
    const evidence = [`findmnt shows the option ro for ${mount}`];
    return [{ ...about, summary: `the file system ${mount} is read-only`, evidence, advice, command }];
  }

  const percent = sizeKb > 0 ? (100 * freeKb) / sizeKb : 100;
  const inodePercent = inodes > 0 ? (100 * freeInodes) / inodes : 100;
  const isFull = percent < FULL.percent && freeKb < FULL.kb;
  const noInodes = inodePercent < FULL.inodePercent;
  const free = [
    `${size(freeKb)} of ${size(sizeKb)} are free`,
    ...(inodes ? [`${freeInodes} of ${inodes} inodes`] : []),
  ];
  const advice = 'Delete or move what is not needed there, or grow the file system.';
  if (!isFull && !noInodes) {
    if (percent >= LOW.percent && inodePercent >= LOW.inodePercent) return [];
    const summary = `the file system ${mount} is nearly full`;
    return [{ ...about, summary, evidence: [free.join(', and ')], advice, warning: true }];
  }

  const largest = (await read(largestIn(mount, isFull ? 'space' : 'inodes'))).slice(0, 5);
  const uses = largest.map(({ path, amount }) => `${isFull ? size(amount) : `${amount} files`} in ${path}`);
  // Only the journal can be cut without knowing what its owner needs.
  const vacuum = JOURNAL.test(largest[0]?.path ?? '') ? sh`journalctl --vacuum-size=50M` : undefined;
  return [
    {
      ...about,
      summary: `the file system ${mount} ${isFull ? 'is full' : 'has no inodes left'}`,
      evidence: [free.join(', and '), ...uses],
      advice: vacuum ? `${advice} The command deletes the oldest part of the journal.` : advice,
      command: vacuum && hostCommand(inventory, host.name, vacuum),
    },
  ];
}

export const disks: HostExamination = {
  subject: 'the disks',
  on: isProvisioned,
  examine: async (context) => collect(await context.read(fileSystems), (disk) => findingsOn(context, disk)),
};

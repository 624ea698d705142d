// The ports and services that a playbook opens or closes, in whichever firewall a host has.
import type { Change, Resource, Write } from '../engine/task.js';
import { ufwOf } from '../facts/ufw.js';
import { deferredChange } from './compose.js';
import { firewalldOpenings } from './firewalld-openings.js';
import { ufwOpenings } from './ufw/openings.js';

export interface OpeningsSpec {
  /** Such as `9100/tcp` or `6000-6010/udp`. */
  readonly port?: readonly string[];
  /** The firewall's own names, such as `nfs`. */
  readonly service?: readonly string[];
  /** The addresses and networks that may connect. All if it is left out, and none if it is empty. */
  readonly from?: readonly string[];
  /** Only for firewalld. By default, the zones that the traffic meets. */
  readonly zone?: string;
  readonly state?: 'present' | 'absent';
}

/** What one firewall has to change. */
export interface OpeningsEdit extends Pick<Write, 'diff' | 'exposes' | 'apply'> {
  /** Such as `80/tcp from anywhere`. Nothing is due if there are none. */
  readonly names: readonly string[];
  readonly place: string;
}

/** Openings that are running and saved, without a reload. Rules that it does not name are left alone. */
export function firewall(spec: OpeningsSpec): Resource {
  const { port = [], service = [], from = ['anywhere'], zone, state = 'present' } = spec;
  const wanted = [...port, ...service].flatMap((what) => from.map((source) => `${what} from ${source}`));
  const noteOf = (names: readonly string[], place: string): Omit<Write, 'apply'> => ({
    summary: `${state === 'present' ? 'allow' : 'stop allowing'} ${names.join(', ')} in ${place}`,
    risk: state === 'present' ? undefined : 'restrict',
    affects: wanted,
  });

  const resource: Resource = async (context) => {
    if (wanted.length === 0) return [];
    const [inFirewalld, ufw, earlier] = await Promise.all([
      firewalldOpenings(context, spec),
      ufwOf(context),
      context.earlierChanges(),
    ]);
    // An inactive ufw gets the rules for the day that it is enabled, unless they are meant for firewalld.
    const usesUfw = ufw && (ufw.isOn || (!inFirewalld && !zone));
    const getsUfw = !ufw && earlier.some(({ packages }) => packages?.includes('ufw'));
    const inUfw = usesUfw ? await ufwOpenings(context, ufw, spec) : getsUfw ? 'later' : undefined;
    if (inFirewalld === 'later') return [deferredChange(resource, noteOf(wanted, 'firewalld'))];
    if (inUfw === 'later') return [deferredChange(resource, noteOf(wanted, 'ufw'))];
    if (!inFirewalld && !ufw?.isOn) {
      context.warn(`${ufw ? 'ufw is inactive' : 'the firewall is off'}, so nothing filters ${wanted.join(', ')}`);
    }
    return [inFirewalld, inUfw].flatMap((edit): Change[] => {
      if (!edit?.names.length) return [];
      const { names, place, ...rest } = edit;
      return [{ ...noteOf(names, place), ...rest }];
    });
  };
  return resource;
}

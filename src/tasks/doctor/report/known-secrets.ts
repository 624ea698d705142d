// A log may quote a secret without its name. So the secrets are first read from where they are kept, and then masked by value.
import { REGISTRY_HOSTS } from '../../../cluster/closed-network.js';
import { KEY_FILE } from '../../../cluster/encryption/keys.js';
import { namedFact, type Fact } from '../../../engine/fact.js';
import { requireDocker } from '../../../facts/docker-containers.js';
import { PACKAGE_SETTINGS } from '../../../platform/index.js';
import { PROXY_ENVIRONMENT } from '../../../platform/platform.js';
import { sh } from '../../../ssh/script.js';
import { CONTAINERD_CONFIG, DOCKER_CONFIG } from '../runtime.js';

/** Masking a shorter text wherever it occurs would garble the logs. It is still masked beside its name. */
const SHORTEST = 6;
const NAMED = /(?:pass(?:word|wd|phrase)?|secret|token|auth|authorization|_key)["']?[ \t]*[=: ][ \t]*(\S.*)/gi;
const IN_URL = /:\/\/[^\s/:@]*:([^\s/]+)@/g;

function urlDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** A registry's or a proxy's login is `user:password` in base64. */
function passwordInLogin(text: string): string[] {
  const password = /^[!-~]+?:([ -~]+)$/.exec(Buffer.from(text, 'base64').toString())?.[1];
  return password ? [password] : [];
}

export function secretsIn(text: string): string[] {
  const settings = text.replace(/^\s*[#!;].*/gm, '').replace(/(?<=["\]}]),(?=\s*")/g, '\n');
  const named = [...settings.matchAll(NAMED)].flatMap(([, rest = '']) => {
    const value = /^\[?\s*(["'])(.*?)(?<!\\)\1/.exec(rest)?.[2] ?? rest.trim();
    return /^[{[]$|^\/(etc|var|run)\//.test(value) ? [] : value.replace(/^(Basic|Bearer) +/, '');
  });
  const inUrls = [...text.matchAll(IN_URL)].map(([, password = '']) => urlDecoded(password));
  return [...named, ...named.flatMap(passwordInLogin), ...inUrls].filter(({ length }) => length >= SHORTEST);
}

export const hostSecrets: Fact<string[]> = namedFact(
  'secrets to mask',
  sh`
    grep -hs '' ${[PROXY_ENVIRONMENT, CONTAINERD_CONFIG, DOCKER_CONFIG, KEY_FILE]} ${REGISTRY_HOSTS}/*/hosts.toml \
      /etc/environment /etc/{sysconfig,default}/{docker,kubelet} /etc/systemd/system/{containerd,docker,kubelet}.service.d/*.conf \
      /root/.docker/config.json /var/lib/kubelet/config.json /etc/keepalived/*.conf \
      ${PACKAGE_SETTINGS}
    (${requireDocker}; timeout 10 docker ps -aq | xargs -r timeout 10 docker inspect -f '{{range .Config.Env}}{{println .}}{{end}}')
    true`,
  ({ stdout }) => secretsIn(stdout),
  { slow: true },
);

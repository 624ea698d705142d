import { sh, type Script } from '../ssh/script.js';
import { PROXY_ENVIRONMENT } from './platform.js';

/**
 * curl before 7.86, which dnf uses up to EL9, ignores the ranges in `no_proxy`. So this adds each address that a range
 * covers, from among the URLs that `urls` prints.
 */
export function expandNoProxy(urls: Script): Script {
  return sh`
    as_number() { IFS=. read -r a b c d <<<"$1"; echo $((10#$a << 24 | 10#$b << 16 | 10#$c << 8 | 10#$d)); }
    ipv4='([0-9]{1,3}\.){3}[0-9]{1,3}'
    ranges=$(tr , '\n' <<<"\${no_proxy:-}" | grep -Ex "$ipv4/(3[0-2]|[12]?[0-9])" || true)
    for address in $(${urls} | sed -nE "s|.*://([^/@]*@)?($ipv4)([:/].*)?\$|\2|p" | sort -u); do
      for range in $ranges; do
        differing=$(($(as_number "$address") ^ $(as_number "\${range%/*}")))
        [ $((differing >> (32 - \${range#*/}))) = 0 ] || continue
        export no_proxy="$no_proxy,$address"
        export NO_PROXY="$no_proxy"
        break
      done
    done`;
}

/** Exports the proxy's variables, if there is a proxy. `urls` prints the addresses to download from, one a line. */
export function useProxy(urls: Script): Script {
  return sh`if [ -e ${PROXY_ENVIRONMENT} ]; then set -a; . ${PROXY_ENVIRONMENT}; set +a; ${expandNoProxy(urls)}; fi`;
}

# From [pools, services] to the first LoadBalancer Service that can get an address, with that address.
def number: split(".") | reduce (.[] | tonumber) as $octet (0; . * 256 + $octet);
def address: [. / 16777216, . / 65536, . / 256, .] | map(floor % 256 | tostring) | join(".");
def addresses:
  if contains("-") then split("-") | range(.[0] | number; (.[1] | number) + 1)
  elif contains("/") then split("/") | (.[0] | number) + range(pow(2; 32 - (.[1] | tonumber)))
  else error("invalid CIDR \(.)") end
  | address;

([.[0].items[].spec.addresses[] | addresses] - [.[1].items[].status.loadBalancer.ingress[]?.ip]) as $free
| first(
    .[1].items[]
    | select(.spec.type == "LoadBalancer")
    | .metadata.annotations["metallb.io/loadBalancerIPs"] as $fixed
    | .status.loadBalancer.ingress[0].ip as $now
    | select($now == null or ($fixed != null and $fixed != $now))
    | .status.loadBalancer.ingress = [{ip: first($free[] | select($fixed == null or . == $fixed))}]
    | select(.status.loadBalancer.ingress != [])
  )

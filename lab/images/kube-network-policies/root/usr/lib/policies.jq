# From the lists of policies, pods and namespaces, the nftables rules for one node's pods. Named ports match nothing.
def matches($selector):
  (.metadata.labels // {}) as $labels
  | all($selector.matchLabels // {} | to_entries[]; $labels[.key] == .value)
    and all($selector.matchExpressions // [] | .[];
      $labels[.key] as $value
      | (if .operator | test("Exist") then $value != null else any(.values[]; . == $value) end)
        != (.operator | test("Not")));

def ports:
  if (.ports // []) == [] then ""
  else .ports[] | (.protocol // "TCP" | ascii_downcase) as $protocol
    | if .port == null then "meta l4proto \($protocol)"
      elif (.port | type) == "number" then "\($protocol) dport \(.port)\(if .endPort then "-\(.endPort)" else "" end)"
      else empty end
  end;

.[0].items as $policies
| [.[1].items[] | select(.status.podIP and (.spec.hostNetwork | not) and (.status.phase | test("Pending|Running")))] as $pods
| .[2].items as $namespaces
| def peers($list; $side; $home):
    if ($list // []) == [] then ""
    else $list[] as $peer
      | if $peer.ipBlock then
          $peer.ipBlock | select(.cidr | contains(":") | not)
          | "ip \($side) \(.cidr)" + ([.except[]? | " ip \($side) != \(.)"] | join(""))
        else
          (if $peer.namespaceSelector then $namespaces[] | select(matches($peer.namespaceSelector)).metadata.name
           else $home end) as $namespace
          | $pods[] | select(.metadata.namespace == $namespace and matches($peer.podSelector))
          | "ip \($side) \(.status.podIP)"
        end
    end;
  def chain($type; $key; $own; $other):
    ($type | ascii_downcase) as $name
    | "chain pod_\($name) {", "type filter hook forward priority -5;", "ct state established,related accept",
      ($pods[] | select(.spec.nodeName == $node) | . as $pod
        | [$policies[] | . as $policy
            | select(.metadata.namespace == $pod.metadata.namespace and any(.spec.policyTypes[]; . == $type)
              and ($pod | matches($policy.spec.podSelector)))]
        | select(length > 0)
        | (.[].spec[$name][]? | "ip \($own) \($pod.status.podIP) \(peers(.[$key]; $other; $pod.metadata.namespace)) \(ports) accept"),
          "ip \($own) \($pod.status.podIP) drop"),
      "}";
  "table \($table) {", chain("Ingress"; "from"; "daddr"; "saddr"), chain("Egress"; "to"; "saddr"; "daddr"), "}"

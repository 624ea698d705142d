# Approves each kubelet's request for a serving certificate, if every name in it belongs to that kubelet's node.
# shellcheck disable=SC2154 # provision defines `kube` and $label before this text.

hex() { printf %s "$1" | od -An -v -tx1 | tr -d ' \n' | tr a-f A-F; }

# Usage: has_only REQUEST NAME ADDRESS...
# The names are compared as bytes. In openssl's text, a name with a comma or a line break could pass for others.
has_only() {
  local lists list entry rest allowed address octets
  allowed=("82$(printf %02X ${#2})$(hex "$2")")
  for address in "${@:3}"; do
    IFS=. read -ra octets <<<"$address"
    allowed+=("8704$(printf %02X "${octets[@]}")")
  done
  lists=$(openssl asn1parse <<<"$1" | sed -n '/OBJECT *:X509v3 Subject Alternative Name$/ { n; s/.*OCTET STRING *\[HEX DUMP\]://; s/ //g; p; }')
  [ -n "$lists" ] || return 1
  while read -r list; do
    [[ $list =~ ^30(81..|[0-7].)([0-9A-F]+)$ ]] || return 1
    rest=${BASH_REMATCH[2]}
    while [ -n "$rest" ]; do
      for entry in "${allowed[@]}"; do
        [[ $rest != "$entry"* ]] || { rest=${rest#"$entry"}; continue 2; }
      done
      return 1
    done
  done <<<"$lists"
}

# Usage: judge REQUEST_NAME. A request from anyone but a node that provision has marked is left for its owner.
judge() {
  local found node addresses request subject list
  found=$(kube get csr "$1" -o go-template --template '{{if and (not .status.conditions) (eq .spec.signerName "kubernetes.io/kubelet-serving")}}{{range .spec.groups}}{{if eq . "system:nodes"}}{{$.spec.request}} {{$.spec.username}}{{end}}{{end}}{{end}}') || return
  [[ $found =~ ^([A-Za-z0-9+/=]+)\ system:node:([a-z0-9.-]+)$ ]] || return 0
  node=${BASH_REMATCH[2]}
  request=$(base64 -d <<<"${BASH_REMATCH[1]}") || return
  addresses=$(kube get node "$node" --ignore-not-found -o "jsonpath={.metadata.labels.${label//./\\.}}") || return
  [ -n "$addresses" ] || { echo "$1 waits, as the node $node is not in the inventory"; return 0; }
  IFS=_ read -ra list <<<"$addresses"
  subject=$(openssl req -noout -subject -nameopt RFC2253 <<<"$request") || return
  if [[ $subject =~ ^subject=\ ?CN=system:node:"$node",O=system:nodes$ ]] && has_only "$request" "$node" "${list[@]}"; then
    kube certificate approve "$1" >/dev/null && echo "approved $1 for $node"
  else
    kube certificate deny "$1" >/dev/null && echo "denied $1, in which $node asks for more than its name and ${list[*]}"
  fi
}

# A request may have any text as its name, so the list is used for nothing but to look each one up.
pending=$(kube get csr --field-selector spec.signerName=kubernetes.io/kubelet-serving -o go-template \
  --template '{{range .items}}{{if not .status.conditions}}{{.metadata.name}}{{"\n"}}{{end}}{{end}}')
code=0
while read -r name; do
  [[ ! $name =~ ^[a-z0-9][a-z0-9.-]*$ ]] || judge "$name" </dev/null || code=1
done <<<"$pending"
exit $code

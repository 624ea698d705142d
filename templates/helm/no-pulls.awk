# Helm's post-renderer in a run with a bundle. Containers that would ask a registry at each start get
# `imagePullPolicy: IfNotPresent`: those that say Always, and those that say nothing and have the tag latest or none.

function end_container() {
  if (latest && !policy) printf "%" keys "s%s\n", "", "imagePullPolicy: IfNotPresent"
  latest = policy = 0
}

/^ *(#.*)?$/ { print; next }

{
  match($0, /^ */)
  indent = RLENGTH
  item = substr($0, indent + 1) ~ /^-( |$)/
  if (inside && (indent < list || (indent == list && !item))) { end_container(); inside = 0 }

  if (!inside && match($0, /^[ -]*(containers|initContainers): *(#.*)?$/)) {
    match($0, /^[ -]*/)
    list = RLENGTH; inside = 1; dash = keys = -1
  } else if (inside) {
    entry = ""
    if (item && (dash < 0 || indent == dash)) {
      end_container()
      match($0, /^ *- */)
      dash = indent; keys = RLENGTH; entry = substr($0, keys + 1)
    } else if (indent == keys) entry = substr($0, keys + 1)

    sub(/ +#.*/, "", entry)
    gsub(/["' ]/, "", entry)
    if (entry ~ /^imagePullPolicy:(null|~)?$/) $0 = substr($0, 1, keys) "imagePullPolicy: IfNotPresent"
    if (entry ~ /^imagePullPolicy:/) policy = 1
    if (sub(/^image:/, "", entry)) latest = entry ~ /:latest(@|$)/ || entry ~ /(^|\/)[^:\/@]+$/
  }

  while (match($0, /imagePullPolicy["']?: *["']?Always/))
    $0 = substr($0, 1, RSTART + RLENGTH - 7) "IfNotPresent" substr($0, RSTART + RLENGTH)
  print
}

END { end_container() }

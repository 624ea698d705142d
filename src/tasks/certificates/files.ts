// The shell that puts new certificates in place, for the timer and for a run alike.
import { KUBELET_CERTIFICATE, RENEWED_FILES } from '../../cluster/certificates.js';
import { sh, type Script } from '../../ssh/script.js';

// A reset empties this folder, and no archive holds it.
const FOLDER = '/etc/kubernetes/tmp';
/** A copy of the old files, which is there only while kubeadm writes the new ones. */
export const SAVED = `${FOLDER}/provision-old-certificates`;
/** It is there from the renewal until the pods have been restarted. The timer notes in it when the old ones expire. */
export const RESTART_DUE = `${FOLDER}/provision-restart-due`;

/** A user's kubeconfig counts as a copy only if it holds the old key. It is rewritten as its owner, never as root. */
const REFRESH_COPIES = sh`
  credential() { sed -n "s/^ *client-$1-data: //p" "$2" 2>/dev/null | grep .; }
  refresh_copies() {
    local old_key old_certificate key certificate home copy text
    old_key=$(credential key ${SAVED}/"$1") && old_certificate=$(credential certificate ${SAVED}/"$1") &&
      key=$(credential key "/etc/kubernetes/$1") && certificate=$(credential certificate "/etc/kubernetes/$1") || return 0
    { cut -d: -f6 /etc/passwd; printf '%s\n' /home/*; } | sort -u | while read -r home; do
      copy=$(timeout 10 readlink -e -- "$home/.kube/config") || continue
      [ -f "$copy" ] || continue
      text=$(timeout 10 head -c 10M -- "$copy") || continue
      [[ $text == *"$old_key"* ]] || continue
      text=\${text//$old_key/$key}
      printf '%s\n' "\${text//$old_certificate/$certificate}" | runuser -u "$(stat -c %U -- "$copy")" -- sh -c \
        ${'draft=$(mktemp "$0.XXXXXX") && { cat >"$draft" && chmod --reference="$0" "$draft" && mv -f "$draft" "$0" || ! rm "$draft"; }'} "$copy" ||
        echo "$copy keeps the old certificate" >&2
    done
  }`;

/**
 * Defines `renew_files CONFIG`. kubeadm writes over each file in place, so a full disk or a power cut can leave one
 * broken. The old files are therefore kept until it is done.
 */
export const renewFiles: Script = sh`${REFRESH_COPIES}
  put_back() { (cd ${SAVED} && find . -type f | while read -r file; do cp -- "$file" "/etc/kubernetes/$file" || exit; done); }
  renew_files() {
    local file
    if [ ! -d ${SAVED} ]; then
      rm -rf ${SAVED}.new
      install -d -m 700 ${SAVED}.new
      for file in ${RENEWED_FILES}; do
        [ ! -e "/etc/kubernetes/$file" ] || install -D -m 600 "/etc/kubernetes/$file" ${SAVED}.new/"$file"
      done
      find ${SAVED}.new -type f -exec sync {} +
      mv -T ${SAVED}.new ${SAVED}
    elif ! kubeadm certs check-expiration --config "$1" >/dev/null; then
      put_back
    fi
    kubeadm certs renew all --config "$1" || { put_back && rm -r ${SAVED}; exit 1; }
    find /etc/kubernetes/pki /etc/kubernetes/*.conf -type f -exec sync {} +
    refresh_copies admin.conf
    refresh_copies super-admin.conf
    : >>${RESTART_DUE}
    rm -r ${SAVED}
  }`;

/** Takes a certificate and its key from stdin. */
export const installKubeletCertificate: Script = sh`
  renewed=/var/lib/kubelet/pki/kubelet-client-$(date +%Y-%m-%d-%H-%M-%S).pem
  (umask 077; cat >"$renewed")
  grep -q 'END.*PRIVATE KEY' "$renewed"
  ln -sfn "$renewed" ${KUBELET_CERTIFICATE}
  systemctl restart kubelet`;

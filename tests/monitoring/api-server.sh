# shellcheck shell=bash disable=SC2154
# A real API server with no nodes and no controllers, so objects stay as they are written.

api=https://$address:16443

# kubernetes METHOD PATH [CURL_OPTION...]
kubernetes() {
  curl -sS --fail-with-body --max-time 20 --cacert "$work/ca.crt" -H 'Authorization: Bearer test' -X "$1" "$api$2" "${@:3}"
}

# apply PATH: creates or updates the object from YAML on standard input, filling in NAME.
apply() {
  local object=${1%/status}
  sed "s/NAME/${object##*/}/" | kubernetes PATCH "$1?fieldManager=test&force=true" \
    -H 'Content-Type: application/apply-patch+yaml' --data-binary @- >>"$work/applied.log"
}

install_api_server() {
  local programs=${XDG_CACHE_HOME:-$HOME/.cache}/rollcheck/api-server
  PATH=$PATH:$programs/bin
  type -P etcd kube-apiserver >/dev/null && return
  need micromamba
  micromamba create --yes --quiet --prefix "$programs" --channel conda-forge kubernetes-server=1.34.3 etcd
}

# start_api_server [FLAG...]
start_api_server() {
  local new_certificate=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1)
  "${new_certificate[@]}" -subj /CN=ca -keyout "$work/ca.key" -out "$work/ca.crt" 2>/dev/null
  "${new_certificate[@]}" -subj /CN=api -keyout "$work/api.key" -out "$work/api.crt" -CA "$work/ca.crt" -CAkey "$work/ca.key" \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$address" 2>/dev/null
  echo test,test,test,system:masters >"$work/tokens.csv"
  cat >"$work/kubeconfig" <<YAML
apiVersion: v1
kind: Config
clusters: [{name: api, cluster: {server: "$api", certificate-authority: ca.crt}}]
users: [{name: test, user: {token: test}}]
contexts:
  - {name: member1, context: {cluster: api, user: test, namespace: member1}}
  - {name: member2, context: {cluster: api, user: test, namespace: member2}}
YAML

  local etcd=http://$address:12379 peer=http://$address:12380
  start etcd etcd --data-dir "$work/etcd" --unsafe-no-fsync --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
  start kube-apiserver kube-apiserver --etcd-servers "$etcd" --bind-address "$address" --secure-port 16443 \
    --advertise-address "$address" --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/16 \
    --tls-cert-file "$work/api.crt" --tls-private-key-file "$work/api.key" \
    --token-auth-file "$work/tokens.csv" --disable-admission-plugins ServiceAccount \
    --service-account-issuer test --service-account-key-file "$work/api.crt" --service-account-signing-key-file "$work/api.key" \
    "$@"
  await 'the API server is ready' kubernetes GET /readyz
}

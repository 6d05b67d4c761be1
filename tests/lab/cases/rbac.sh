# shellcheck shell=bash
# The Roles in deploy/rbac are enough for their flags, and each right in them is needed.
source "$SOURCES/harness/prelude.sh"
source "$SOURCES/harness/accounts.sh"

deploy base v1 1
for kind in StatefulSet DaemonSet; do
  deployment "${kind,,}" v1 1 ".kind = \"$kind\" | del(.spec.strategy, .spec.replicas)" | kubectl apply --filename -
done
expose 3
add_ingress_pod

# role_is_exact FILE FLAG...: FLAG passes with the Role, and names each right of $RIGHTS that is taken away.
role_is_exact() {
  local right verb resource account
  for right in "${RIGHTS[@]}" all:none; do
    verb=${right%:*} resource=${right#*:} account=$1-$RUN
    ROLE=rbac/$1.yaml reader "$account" \
      "(.rules[] | select(.resources == [\"$resource\"])).verbs |= map(sub(\"$verb\"; \"unused\"))"
    context_as "$account" --token "$(kubectl create token "$account")"
    if [[ $right == all:none ]]; then
      exits 0 check --context "$account" --request-timeout "$REQUEST_TIMEOUT" --duration 1s "${@:2}"
    else
      exits 3 check --context "$account" --request-timeout "$REQUEST_TIMEOUT" "${@:2}"
      said "403 Forbidden: .*permission to .*$verb.* $resource in namespace $CASE"
      needed+=("$right")
    fi
  done
}

needed=()
RIGHTS=(get:deployments {get,list}:services list:ingresses {list,watch}:{pods,endpointslices})
role_is_exact workload -w deploy/base
RIGHTS=(get:statefulsets)
role_is_exact workload -w sts/statefulset
RIGHTS=(get:daemonsets)
role_is_exact workload -w ds/daemonset
RIGHTS=(get:services {list,watch}:endpointslices get:pods/portforward)
role_is_exact forward --forward ingress --host "$HOST"

# The Role lets nobody get a Rollout, and its annotations must hold all the same.
deployment annotated v1 1 '.apiVersion = "argoproj.io/v1alpha1" | .kind = "Rollout" | .spec.strategy = {canary: {}}
  | .metadata.annotations["rollcheck/path"] = "/from-the-annotation"' | kubectl apply --filename -
ROLE=rbac/workload.yaml reader argo
context_as argo --token "$(kubectl create token argo)"
rollcheck check -w rollout/annotated --context argo --dry-run | grep /from-the-annotation

# Until Traefik has dropped the Ingress, a good reply does not show that it has the HTTPRoute.
has_no_route() { [[ $(curl --silent --output /dev/null --write-out '%{http_code}' --header "Host: $HOST" "$(ingress_url)/info") == 404 ]]; }
kubectl delete ingress --all
await "Traefik to drop the Ingress" has_no_route
add_http_route "$HOST"
kubectl apply --filename "$REPOSITORY/deploy/rbac/gateway.yaml"
kubectl create rolebinding gateway --role rollcheck-gateway --group "system:serviceaccounts:$CASE"
await_pods 3 "$(ingress_url)"
RIGHTS=(list:httproutes)
role_is_exact workload -w deploy/base
kubectl delete rolebinding gateway
exits 3 check -w deploy/base --context "workload-$((RUN - 1))"
said "permission to get gateways"
needed+=(get:gateways)

# Only Kubernetes 1.35 and later ask for this one.
needed+=(create:pods/portforward)
# Only a workload that Argo or Flagger releases needs these.
needed+=(list:rollouts list:canaries)
# The lab has no ListenerSet.
needed+=(get:listenersets)
kubectl create --dry-run=client --output json --filename "$REPOSITORY"/deploy/rbac/workload.yaml \
  --filename "$REPOSITORY"/deploy/rbac/gateway.yaml --filename "$REPOSITORY"/deploy/rbac/forward.yaml |
  jq --raw-output '.rules[] | "\(.verbs[]):\(.resources[])"' | sort --unique |
  diff - <(printf '%s\n' "${needed[@]}" | sort --unique) || die "the Roles grant rights that nothing needs"

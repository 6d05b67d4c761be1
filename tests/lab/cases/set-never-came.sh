# shellcheck shell=bash
# A set does not pass without what it waited for: an address for a new route, or a workload that the file names.
source "$SOURCES/harness/sets.sh"

# No controller serves this class, so the Ingress never gets an address.
deployment web v1 1 >web.json
exits 3 check --all -- sh -ec "kubectl apply --filename web.json
  kubectl expose deployment/web --port 80 --target-port 8080
  kubectl create ingress web --class absent --rule '$HOST/*=web:80'"
reported 'workload("web") | .verdict == "inconclusive" and (.reasons[0] | test("has no published address"))'

kubectl delete ingress/web service/web
echo 'workloads: {deploy/search: {path: /info}}' >absent.yaml
exits 3 check --all --duration 2s --file absent.yaml
said 'the settings for deploy/search under .workloads. were never used'
sed s/search/wbe/ absent.yaml >misspelt.yaml
exits 3 check --all --duration 2s --file misspelt.yaml
said 'deploy/wbe has settings under .workloads., but was not found'
sed s/wbe/web/ misspelt.yaml >correct.yaml
exits 0 check --all --duration 2s --file correct.yaml

exits 2 check -w deploy/web --file misspelt.yaml
said 'deploy/wbe has settings under .workloads., but was not found'

listener=127.0.0.1:19474
rollcheck serve --all --file misspelt.yaml --listen $listener &
await 'serve to listen' curl --silent --fail "$listener/healthz"
curl --silent --fail "$listener/verdict?workload=deploy/web&wait=20s" | tee verdict.json |
  jq --exit-status '.verdict == "inconclusive" and (.reasons[0] | test("deploy/wbe"))'

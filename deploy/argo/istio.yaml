# What Argo's Job needs behind Istio, beside deploy/rbac/route.yaml: a VirtualService's address is on the Service of
# the ingress gateway, which may be in any namespace. See deploy/README.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcheck-istio
rules:
  - {apiGroups: [networking.istio.io], resources: [gateways], verbs: [get]}
  - {apiGroups: [""], resources: [services], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollcheck-istio
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcheck-istio}
subjects:
  - {kind: ServiceAccount, name: rollcheck, namespace: shop}

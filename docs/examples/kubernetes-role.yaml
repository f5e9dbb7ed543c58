# All that `ts-run --kube` needs in its namespace. Apply it there, and bind it to whoever runs ts-run.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ts-run
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, list, watch]
  # The keeper's stream. A WebSocket is a get, which some versions also check as a create.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # A secret or a policy belongs to its pod, and goes with it.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list, patch]
  # One job, which runs nothing, owns the pods. Its deadline is renewed while ts-run lives.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete, patch]

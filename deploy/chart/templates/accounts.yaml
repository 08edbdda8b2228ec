{{- /* One for each component, so that only the producer can be given the right to write. */ -}}
{{- range $component := list "producer" "webhook" "ui" }}
{{- $own := get $.Values $component }}
{{- if $own.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pod-scaler.metadata" (list $ $component) | nindent 2 }}
  {{- with ($own.serviceAccount | default dict).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
{{- if .Values.webhook.enabled }}
{{- $name := printf "%s-webhook" (include "pod-scaler.name" .) }}
---
# What bounds a raise, and the pods whose kills it answers. The producer and the UI have no rights in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "pod-scaler.labels" (list . "webhook") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [limitranges, namespaces, nodes, persistentvolumes, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  {{- if ne (dig "admission" "watch_pods" true .Values.config | toString) "false" }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "pod-scaler.labels" (list . "webhook") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}

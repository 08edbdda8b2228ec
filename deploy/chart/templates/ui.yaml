{{- define "pod-scaler.ui" -}}
{{- $service := printf "%s-ui" (include "pod-scaler.name" .) -}}
{{- $hosts := list $service .Values.ui.ingress.host -}}
{{- range list "" ".svc" ".svc.cluster.local" -}}
{{- $hosts = append $hosts (printf "%s.%s%s" $service $.Release.Namespace .) -}}
{{- end -}}
component: ui
args:
  - ui
  - {{ printf "--host=%s" .Values.listenAddress | quote }}
  - --port=8080
  {{- range concat $hosts .Values.ui.allowHosts | compact }}
  - {{ printf "--allow-host=%s" . | quote }}
  {{- end }}
container:
  ports: [{name: http, containerPort: 8080}]
  {{- include "pod-scaler.probes" (list "http" "/healthz") | nindent 2 }}
pod:
  automountServiceAccountToken: false
{{- end }}

{{- if .Values.ui.enabled }}
{{- $ui := list . "ui" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pod-scaler.metadata" $ui | nindent 2 }}
spec:
  replicas: {{ .Values.ui.replicas }}
  revisionHistoryLimit: 3
  selector:
    matchLabels: {{- include "pod-scaler.selector" $ui | nindent 6 }}
  template:
    {{- include "pod-scaler.pod" (set (include "pod-scaler.ui" . | fromYaml) "root" .) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "pod-scaler.metadata" $ui | nindent 2 }}
  {{- with .Values.ui.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.ui.service.type }}
  selector: {{- include "pod-scaler.selector" $ui | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http}]
{{- $ingress := .Values.ui.ingress }}
{{- if $ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "pod-scaler.metadata" $ui | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls: [{hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "pod-scaler.name" . }}-ui, port: {name: http}}}
{{- end }}
{{- end }}

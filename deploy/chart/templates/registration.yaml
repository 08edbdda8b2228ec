{{- /* The certificate and the registration share a file, because both need the one authority that
a rendering generates. */ -}}

{{- define "pod-scaler.tlsSecret" -}}
{{- $suffix := ternary "issued" "tls" (eq .Values.certificates.from "cert-manager") -}}
{{- .Values.certificates.secretName | default (printf "%s-%s" (include "pod-scaler.name" .) $suffix) -}}
{{- end }}

{{- $webhook := .Values.webhook }}
{{- if $webhook.enabled }}
{{- $name := include "pod-scaler.name" . }}
{{- $namespace := .Release.Namespace }}
{{- $from := .Values.certificates.from }}
{{- $secret := include "pod-scaler.tlsSecret" . }}
{{- $authority := "" }}

{{- if eq $from "chart" }}
{{- $data := (lookup "v1" "Secret" $namespace $secret).data }}
{{- if not $data }}
{{- $host := printf "%s-webhook.%s.svc" $name $namespace }}
{{- $ca := genCA (printf "%s-ca" $name) 3650 }}
{{- $pair := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata: {{- include "pod-scaler.metadata" (list . "tls") | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}

{{- else if eq $from "secret" }}
{{- $authority = b64enc .Values.certificates.caBundle }}
{{- if not $authority }}
{{- $authority = dig "data" "ca.crt" "" (lookup "v1" "Secret" $namespace $secret) }}
{{- end }}
{{- if not (contains "BEGIN CERTIFICATE" (b64dec $authority)) }}
{{- fail (printf "certificates.caBundle: give the authority as PEM, or put it in the Secret %s as ca.crt (which Argo CD and `helm template` cannot read)" $secret) }}
{{- end }}
{{- end }}

{{- if $webhook.register }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "pod-scaler.labels" (list . "webhook") | nindent 4 }}
  annotations:
    # AKS would take over namespaceSelector, and every later upgrade by Helm 4 would end in a
    # conflict. The selector below leaves AKS's own namespaces out instead.
    admissions.enforcer/disabled: "true"
    {{- if eq $from "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ $namespace }}/{{ $name }}-issued
    {{- end }}
webhooks:
  - name: pods.pod-scaler.svc
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    # A later webhook may add a container.
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {name: {{ $name }}-webhook, namespace: {{ quote $namespace }}, path: /pods, port: 443}
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
        # The API server sets this label to the namespace's name, and nobody can change it.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list "kube-system" $namespace) $webhook.excludeNamespaces | uniq | toJson }}
        - {key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}
        {{- if eq $webhook.namespaces "all" }}
        - {key: pod-scaler/enabled, operator: NotIn, values: ["false"]}
        {{- else }}
        - {key: pod-scaler/enabled, operator: In, values: ["true"]}
        {{- end }}
    {{- with $webhook.objectSelector }}
    objectSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
{{- end }}
{{- end }}

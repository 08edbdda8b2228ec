{{/* (list COUNTER MATCHERS): the selector of a counter's series in the chosen namespaces. */}}
{{- define "pod-scaler.series" -}}
{{ index . 0 }}{${webhook:raw},run_namespace=~"$namespace"{{ index . 1 }}}
{{- end }}

{{/*
(list COUNTER MATCHERS LABELS): PromQL for what a counter gained in five minutes, by LABELS.

Every replica of the webhook sees every pod, so the replicas' gains are added up and divided by the
number of replicas that were watching. That holds while replicas come and go, as `max` would not.
That number is their watched time over the five minutes, or their count while all are younger.
*/}}
{{- define "pod-scaler.gain" -}}
{{- $series := include "pod-scaler.series" . -}}
{{- $watched := "pod_scaler_watched_seconds_total{${webhook:raw}}" -}}
{{- $ages := printf "last_over_time(%s[5m])" $watched -}}
{{- $replicas := printf "sum(%s) / 300 and max(%s) > 300 or count(%s)" (include "pod-scaler.change" $watched) $ages $ages -}}
sum by ({{ index . 2 }}) ({{ include "pod-scaler.change" $series }}) / scalar(clamp_min({{ $replicas }}, 1))
{{- end }}

{{/* Unlike increase(), this counts the first events of a new series, which here are often all. */}}
{{- define "pod-scaler.change" -}}
last_over_time({{ . }}[5m]) - last_over_time({{ . }}[5m] offset 5m) >= 0 or last_over_time({{ . }}[5m])
{{- end }}

{{/* (list COUNTER MATCHERS LABELS PERIOD): the same over a longer period. */}}
{{- define "pod-scaler.total" -}}
sum_over_time(({{ include "pod-scaler.gain" . }})[{{ last . }}:5m])
{{- end }}

{{/* (list LABELS PERIOD): the PromQL of each figure on the dashboard, by its title. */}}
{{- define "pod-scaler.figures" -}}
{{- $enforce := ",mode=\"enforce\"" }}
{{- $figures := dict }}
{{- range $title, $counter := dict
  "Runs" (list "runs" "")
  "OOM kills" (list "oom_kills" "")
  "Runs raised" (list "raised_runs" $enforce)
  "Retries rescued" (list "rescued_retries" "")
  "Runs held back" (list "held_back_runs" "")
  "Core-hours added" (list "added_core_seconds" $enforce)
  "GiB-hours added" (list "added_byte_seconds" $enforce)
  "audited cores" (list "added_core_seconds" ",mode=\"audit\"")
  "audited bytes" (list "added_byte_seconds" ",mode=\"audit\"") }}
{{- $total := include "pod-scaler.total" (concat (list (printf "pod_scaler_%s_total" (first $counter)) (last $counter)) $) }}
{{- $unit := get (dict "added_core_seconds" " / 3600" "added_byte_seconds" " / 3600 / 2^30") (first $counter) }}
{{- $_ := set $figures $title (print $total $unit) }}
{{- end }}
{{- /* Where there were runs, a counter that has no series yet stands at 0. */}}
{{- $zero := printf "0 * sum by (%s) (last_over_time(%s[%s]))" (first .) (include "pod-scaler.series" (list "pod_scaler_runs_total" "")) (last .) }}
{{- $runs := get $figures "Runs" }}
{{- range $title, $total := omit $figures "Runs" "Runs held back" }}
{{- $_ := set $figures $title (printf "(%s or %s)" $total $zero) }}
{{- end }}
{{- $cost := "%s * $core_hour_price + %s * $gib_hour_price" }}
{{- $_ := set $figures "Cost" (printf $cost (get $figures "Core-hours added") (get $figures "GiB-hours added")) }}
{{- $_ := set $figures "Cost if audits were enforced" (printf $cost (get $figures "audited cores") (get $figures "audited bytes")) }}
{{- $_ := set $figures "Kills in 100 runs" (printf "100 * %s / (%s > 0)" (get $figures "OOM kills") $runs) }}
{{- toJson $figures }}
{{- end }}

{{/* The dashboard as YAML. It takes the matchers of the webhook's series. */}}
{{- define "pod-scaler.dashboard" -}}
{{- $overall := include "pod-scaler.figures" (list "" "$__range") | fromJson }}
{{- $byTeam := include "pod-scaler.figures" (list "run_namespace, rule" "$__range") | fromJson }}
{{- $byBound := include "pod-scaler.figures" (list "run_namespace, bound" "$__range") | fromJson }}
{{- $overTime := include "pod-scaler.figures" (list "run_namespace" "$__interval") | fromJson }}
{{- $headline := list "Runs" "OOM kills" "Runs raised" "Retries rescued" "Cost" "Cost if audits were enforced" }}
{{- $columns := concat $headline (list "Kills in 100 runs" "Core-hours added" "GiB-hours added") }}
{{- $source := toJson (dict "type" "prometheus" "uid" "${datasource}") }}
title: "pod-scaler: did it help, and what did it cost?"
schemaVersion: 39
tags: [pod-scaler]
time: {from: now-7d, to: now}
templating:
  list:
    - {name: datasource, label: Prometheus, type: datasource, query: prometheus}
    - {name: webhook, label: The webhook's series, type: textbox, query: {{ toJson . }}}
    - name: namespace
      label: Namespace
      type: query
      datasource: {{ $source }}
      query: label_values(pod_scaler_runs_total{${webhook:raw}}, run_namespace)
      refresh: 2
      multi: true
      includeAll: true
      allValue: .*
      current: {text: All, value: $__all}
    - {name: core_hour_price, label: Price of a core-hour, type: textbox, query: "0.03"}
    - {name: gib_hour_price, label: Price of a GiB-hour, type: textbox, query: "0.004"}
panels:
  {{- range $place, $title := $headline }}
  - title: {{ $title }}
    type: stat
    datasource: {{ $source }}
    gridPos: {x: {{ mul 4 $place }}, "y": 0, w: 4, h: 4}
    options: {colorMode: none, graphMode: none}
    fieldConfig: {defaults: {decimals: {{ ternary 2 0 (hasPrefix "Cost" $title) }}}}
    targets: [{refId: A, instant: true, expr: {{ get $overall $title | toJson }}}]
  {{- end }}
  - title: By namespace and rule
    description: Cost prices what raises added to requests, for as long as the pods ran.
    type: table
    datasource: {{ $source }}
    gridPos: {x: 0, "y": 4, w: 24, h: 9}
    fieldConfig: {defaults: {decimals: 1}}
    targets:
      {{- range $columns }}
      - {refId: {{ . }}, instant: true, format: table, expr: {{ get $byTeam . | toJson }}}
      {{- end }}
    transformations:
      - {id: merge, options: {}}
      - id: organize
        options:
          excludeByName: {Time: true}
          renameByName:
            run_namespace: Namespace
            {{- range $columns }}
            "Value #{{ . }}": {{ . }}
            {{- end }}
  {{- range $place, $title := list "Kills in 100 runs" "Cost" }}
  - title: {{ $title }}, over time
    description: The time in audit mode shows what it was like before.
    type: timeseries
    datasource: {{ $source }}
    gridPos: {x: {{ mul 12 $place }}, "y": 13, w: 12, h: 9}
    interval: 1h
    maxDataPoints: 60
    targets: [{refId: A, legendFormat: "{{ "{{run_namespace}}" }}", expr: {{ get $overTime $title | toJson }}}]
  {{- end }}
  - title: Runs held back
    description: Runs whose raise was trimmed, by the bound that trimmed it.
    type: table
    datasource: {{ $source }}
    gridPos: {x: 0, "y": 22, w: 24, h: 8}
    fieldConfig: {defaults: {decimals: 0}}
    targets: [{refId: A, instant: true, format: table, expr: {{ get $byBound "Runs held back" | toJson }}}]
    transformations:
      - id: organize
        options: {excludeByName: {Time: true}, renameByName: {run_namespace: Namespace, Value: Runs}}
{{- end }}

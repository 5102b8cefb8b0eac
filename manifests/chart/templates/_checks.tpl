{{/*
Each of these fails the release if the pods would refuse a value at their start. Each takes (list NAME VALUE ...).
test/chart/values.test.js holds them to the program's own parsers.
*/}}

{{- define "nodevip.refuse" -}}
{{- fail (printf "%s: %q is not %s." (index . 0) (index . 1) (index . 2)) }}
{{- end }}

{{/* A value's text with each run of white space as one space. */}}
{{- define "nodevip.spaced" -}}
{{- regexReplaceAll `[\s\v\p{Z}\x{feff}]+` (include "nodevip.text" .) " " | trim }}
{{- end }}

{{/* A list's items, as JSON. It may be text, as src/model/text.ts reads it. */}}
{{- define "nodevip.items" -}}
{{- $items := list }}
{{- range regexFindAll `[^ ,;]+` (regexReplaceAll `^\[(.*)\]$|^\{(.*)\}$` (include "nodevip.spaced" .) "${1}${2}") -1 }}
  {{- $items = append $items (regexReplaceAll `^"(.+)"$|^'(.+)'$` . "${1}${2}") }}
{{- end }}
{{- toJson $items }}
{{- end }}

{{- define "nodevip.checkNamespaces" -}}
{{- range include "nodevip.items" (index . 1) | fromJsonArray }}
  {{- if not (regexMatch `^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$` .) }}
    {{- include "nodevip.refuse" (list (index $ 0) . "the name of a namespace") }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "nodevip.checkSelector" -}}
{{- $text := include "nodevip.spaced" (index . 1) }}
{{- $name := `[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?` }}
{{- $label := `[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?` }}
{{- $key := printf `(%s(\.%s)*/)?%s` $label $label $name }}
{{- $value := printf ` ?(%s)? ?` $name }}
{{- $test := printf ` ?(==?|!=)%s| ?[<>] ?[-+]?\d{1,19}| (?i:in|notin) ?\(%s(,%s)*\)` $value $value $value }}
{{- $term := printf ` ?(! ?%s|%s(%s)?) ?` $key $key $test }}
{{- if or (gt (len $text) 4096) (not (regexMatch (printf `^(%s(,%s)*,?)?$` $term $term) $text)) }}
  {{- include "nodevip.refuse" (list (index . 0) $text "a selector such as edge=yes or zone in (a,b)") }}
{{- end }}
{{- end }}

{{- define "nodevip.checkCidrs" -}}
{{- $byte := `(25[0-5]|(2[0-4]|1\d|[1-9])?\d)` }}
{{- $group := `[0-9a-f]{1,4}` }}
{{- $groups := printf `(%s(:%s)*)?` $group $group }}
{{- range $item := include "nodevip.items" (index . 1) | fromJsonArray }}
  {{- $host := regexReplaceAll `/\d{1,3}$` $item "" | lower }}
  {{- $bits := regexFind `/\d{1,3}$` $item | trimPrefix "/" | atoi }}
  {{- $isIPv4 := regexMatch (printf `^%s(\.%s){3}$` $byte $byte) $host }}
  {{- $isFull := regexMatch (printf `^%s(:%s){7}$` $group $group) $host }}
  {{- $isShort := and (regexMatch (printf `^%s::%s$` $groups $groups) $host) (lt (len (regexFindAll $group $host -1)) 8) }}
  {{- $isMapped := regexMatch (printf `^[0:]*:ffff:%s:%s$` $group $group) $host }}
  {{- if not (or (and $isIPv4 (le $bits 32)) (and (or $isFull $isShort) (not $isMapped) (le $bits 128))) }}
    {{- include "nodevip.refuse" (list (index $ 0) $item "a range such as 203.0.113.0/24") }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The schema has checked its form. */}}
{{- define "nodevip.seconds" -}}
{{- $seconds := 0.0 }}
{{- range regexFindAll `[0-9.]+[a-z]*` (include "nodevip.text" .) -1 }}
  {{- $unit := get (dict "" 1 "ms" 0.001 "s" 1 "m" 60 "h" 3600) (regexFind `[a-z]+` .) }}
  {{- $seconds = addf $seconds (mulf (regexFind `[0-9.]+` .) $unit) }}
{{- end }}
{{- $seconds }}
{{- end }}

{{/* Takes (list NAME VALUE LEAST MOST). */}}
{{- define "nodevip.checkDuration" -}}
{{- $text := include "nodevip.text" (index . 1) }}
{{- $seconds := include "nodevip.seconds" $text | float64 }}
{{- $least := include "nodevip.seconds" (index . 2) | float64 }}
{{- $most := include "nodevip.seconds" (index . 3) | float64 }}
{{- if and $text (or (lt $seconds $least) (gt $seconds $most)) }}
  {{- include "nodevip.refuse" (list (index . 0) $text (printf "from %s to %s" (index . 2) (index . 3))) }}
{{- end }}
{{- end }}

{{- define "nodevip.checkSources" -}}
{{- /* A semicolon that no source follows is part of a URL. */}}
{{- $text := regexReplaceAll `(?i);+( |,|"|'|\]|\}|$|interface|stun:|https?:)` (include "nodevip.spaced" (index . 1)) ",${1}" }}
{{- $items := include "nodevip.items" (replace ";" "%3B" $text) | fromJsonArray }}
{{- if gt (len $items) 8 }}
  {{- fail (printf "%s: there may be at most 8 sources." (index . 0)) }}
{{- end }}
{{- $port := `(6553[0-5]|655[0-2]\d|65[0-4]\d\d|6[0-4]\d{3}|[1-5]\d{4}|[1-9]\d{0,3})` }}
{{- $server := printf `(\[[0-9a-f:.]+\]|[^\[\]:/?#@]+)(:%s)?` $port }}
{{- range $index, $item := $items }}
  {{- if not (regexMatch (printf `(?i)^(interface|router|stun:(//)?%s|https?://([^/?#]*@)?%s([/?#].*)?)$` $server $server) $item) }}
    {{- /* By number, since a URL may hold a token. */}}
    {{- fail (printf "%s: source %d is not interface, router, stun:HOST:PORT or an http(s) URL." (index $ 0) (add1 $index)) }}
  {{- end }}
{{- end }}
{{- end }}

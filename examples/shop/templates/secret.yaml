{{- $live := lookup "v1" "Secret" .Release.Namespace "shop-db" }}
{{- $kept := dig "data" "password" "" $live | b64dec }}
apiVersion: v1
kind: Secret
metadata:
  name: shop-db
stringData:
  password: {{ coalesce .Values.database.password $kept (randAlphaNum 24) | quote }}

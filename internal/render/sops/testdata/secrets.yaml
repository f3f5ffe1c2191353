apiVersion: v1
kind: Secret
metadata:
    name: db
    namespace: shop
    labels:
        app: shop
    annotations:
        team: blue
immutable: true
data:
    #ENC[AES256_GCM,data:IFPuqQGmw71NDg==,iv:xKDfUJ4JOtGNWaNzau3yd0kNGOz5jlPl4SbKwnUlxEY=,tag:HPeTu38YCmQlzR7BqzezKw==,type:comment]
    password: ENC[AES256_GCM,data:bAUTQrQK65NRzUS6,iv:hb5j8yYkN9dwja3Lp86xd8g11j8qPg1NJRIg/M699Wk=,tag:35cjtR3FPmgYmhTTBjPzzA==,type:str]
stringData:
    user: ENC[AES256_GCM,data:4+TPMg==,iv:Fi2goVIZdMXXmsbMlkLPAq6ZxSy0EDlwSBkceI2G8iI=,tag:MwjsKqp+m3jYJHwViqPvAw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBKZjdHaUU3S2FpUnVIMFJp
            NVNZZmZBdUVVVGpWcURDTXFHUUVUcTVGYUZFCngvYVpIQ2lCUk90b0RmMWJDNkts
            N3BSeUVqVTVSY3JOTjI5a2lDcjVmVzQKLS0tIHFDRm54MWNTRWdBYWZhU0ttdzRV
            MDk1Yy9nZU1XMWlBWmYyTTU0MVBhajAKzdzAqqJK9vXDVqIpIJMHfBQVqFHH6WJp
            cYBtc4JV8bWaU+uazTrzbR880AQ9RBlrfqTWeUUp1JaHcUdNigx4Bw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age19532xjsvyfrn5eqnsqpgw0lufskaslevsm7a28vjf8r37zwleels22f7ft
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-30T08:45:35Z"
    mac: ENC[AES256_GCM,data:kreP5dptbujxVriKTk+VSXb1uoyKeZAfYvKzWmclkiI7C6+J1BR3+eR6VkspkQvvI5dkgLncORV7PffCNiKkNr2YRaCeix5oHp+vY1DSw8aHVjmyY/Wwq2G67nCDMerG2E4RnKEAYxSf9fOmSeYqL5DrVpZsyjmfF+0VCEfdARk=,iv:Vl/qa8fwMwQE54lTrqo69d5bclBnzHWC+k/eP3Aa/1o=,tag:9cOaGi1jf3KZBh4kfc4tcw==,type:str]
    version: 3.13.3
---
apiVersion: v1
kind: Secret
metadata:
    name: tls
type: kubernetes.io/tls
data:
    tls.crt: ENC[AES256_GCM,data:1Y8eQHBTylk=,iv:GKcuwxGPHp26sqoekPYXRSx7Y14Z2WoWu1QIeWWLOBI=,tag:5MPVbSfXixK1WRp0RPXusA==,type:str]
stringData:
    tls.key: ENC[AES256_GCM,data:1WJg,iv:QJlwQK85et0LJCykC8kkNJDC1sJe1OZLT4snnXQiDEo=,tag:Vo2u1S7ZW/LblE9LdHL/ow==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBKZjdHaUU3S2FpUnVIMFJp
            NVNZZmZBdUVVVGpWcURDTXFHUUVUcTVGYUZFCngvYVpIQ2lCUk90b0RmMWJDNkts
            N3BSeUVqVTVSY3JOTjI5a2lDcjVmVzQKLS0tIHFDRm54MWNTRWdBYWZhU0ttdzRV
            MDk1Yy9nZU1XMWlBWmYyTTU0MVBhajAKzdzAqqJK9vXDVqIpIJMHfBQVqFHH6WJp
            cYBtc4JV8bWaU+uazTrzbR880AQ9RBlrfqTWeUUp1JaHcUdNigx4Bw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age19532xjsvyfrn5eqnsqpgw0lufskaslevsm7a28vjf8r37zwleels22f7ft
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-30T08:45:35Z"
    mac: ENC[AES256_GCM,data:kreP5dptbujxVriKTk+VSXb1uoyKeZAfYvKzWmclkiI7C6+J1BR3+eR6VkspkQvvI5dkgLncORV7PffCNiKkNr2YRaCeix5oHp+vY1DSw8aHVjmyY/Wwq2G67nCDMerG2E4RnKEAYxSf9fOmSeYqL5DrVpZsyjmfF+0VCEfdARk=,iv:Vl/qa8fwMwQE54lTrqo69d5bclBnzHWC+k/eP3Aa/1o=,tag:9cOaGi1jf3KZBh4kfc4tcw==,type:str]
    version: 3.13.3
---
apiVersion: v1
kind: Secret
metadata:
    name: pull
type: kubernetes.io/dockerconfigjson
data:
    .dockerconfigjson: ENC[AES256_GCM,data:4wB9/Q==,iv:gcbXb815D67Sj1JoQfEjh4jJwCEt10n5jpORuUR/0eA=,tag:aslsh/iTDVZNqnkbzSt13w==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBKZjdHaUU3S2FpUnVIMFJp
            NVNZZmZBdUVVVGpWcURDTXFHUUVUcTVGYUZFCngvYVpIQ2lCUk90b0RmMWJDNkts
            N3BSeUVqVTVSY3JOTjI5a2lDcjVmVzQKLS0tIHFDRm54MWNTRWdBYWZhU0ttdzRV
            MDk1Yy9nZU1XMWlBWmYyTTU0MVBhajAKzdzAqqJK9vXDVqIpIJMHfBQVqFHH6WJp
            cYBtc4JV8bWaU+uazTrzbR880AQ9RBlrfqTWeUUp1JaHcUdNigx4Bw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age19532xjsvyfrn5eqnsqpgw0lufskaslevsm7a28vjf8r37zwleels22f7ft
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-30T08:45:35Z"
    mac: ENC[AES256_GCM,data:kreP5dptbujxVriKTk+VSXb1uoyKeZAfYvKzWmclkiI7C6+J1BR3+eR6VkspkQvvI5dkgLncORV7PffCNiKkNr2YRaCeix5oHp+vY1DSw8aHVjmyY/Wwq2G67nCDMerG2E4RnKEAYxSf9fOmSeYqL5DrVpZsyjmfF+0VCEfdARk=,iv:Vl/qa8fwMwQE54lTrqo69d5bclBnzHWC+k/eP3Aa/1o=,tag:9cOaGi1jf3KZBh4kfc4tcw==,type:str]
    version: 3.13.3
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: settings
data:
    url: ENC[AES256_GCM,data:2wSb/Qu5LWZKijYVUu+z0L8S,iv:NWq05cqLamuHUZbjxLRm8jjhqQ6iu919vdfgHYj/B90=,tag:08Dbyn7wB1DZPMlXcPutcQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBKZjdHaUU3S2FpUnVIMFJp
            NVNZZmZBdUVVVGpWcURDTXFHUUVUcTVGYUZFCngvYVpIQ2lCUk90b0RmMWJDNkts
            N3BSeUVqVTVSY3JOTjI5a2lDcjVmVzQKLS0tIHFDRm54MWNTRWdBYWZhU0ttdzRV
            MDk1Yy9nZU1XMWlBWmYyTTU0MVBhajAKzdzAqqJK9vXDVqIpIJMHfBQVqFHH6WJp
            cYBtc4JV8bWaU+uazTrzbR880AQ9RBlrfqTWeUUp1JaHcUdNigx4Bw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age19532xjsvyfrn5eqnsqpgw0lufskaslevsm7a28vjf8r37zwleels22f7ft
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-30T08:45:35Z"
    mac: ENC[AES256_GCM,data:kreP5dptbujxVriKTk+VSXb1uoyKeZAfYvKzWmclkiI7C6+J1BR3+eR6VkspkQvvI5dkgLncORV7PffCNiKkNr2YRaCeix5oHp+vY1DSw8aHVjmyY/Wwq2G67nCDMerG2E4RnKEAYxSf9fOmSeYqL5DrVpZsyjmfF+0VCEfdARk=,iv:Vl/qa8fwMwQE54lTrqo69d5bclBnzHWC+k/eP3Aa/1o=,tag:9cOaGi1jf3KZBh4kfc4tcw==,type:str]
    version: 3.13.3

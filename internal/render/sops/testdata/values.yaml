#ENC[AES256_GCM,data:o/XzWC3pMwXfCw==,iv:aPNmfOhEfH97Qa5LimOM63uICh+N+Rxd/r9+QpT4t2Y=,tag:GzBHEkfEOiGsfflPUTJs/w==,type:comment]
password: ENC[AES256_GCM,data:lnQ17dpoFGf41ZgdKUtdtA10eabx,iv:09aERIgNZuG6gUyCZCBHYkKeQCR1RAmNRMV8DM5LCXI=,tag:OLVpPNcps1e89/gJie7rIg==,type:str]
short: ENC[AES256_GCM,data:Mg==,iv:9GaSXZUimSYBvoHN9ioj99uWvg+/5EyxuWs6yhBvHXg=,tag:NG8dC6rez2XWh86JdZaEOA==,type:str]
empty: ""
nothing: null
port: ENC[AES256_GCM,data:hxFJT5E=,iv:0rkxI1Ybtodn6DE1dDSpyChyru0YsfVz0/odr5G3+ks=,tag:Qv/E8d3jfMuBPskuI3FqiA==,type:int]
ratio: ENC[AES256_GCM,data:pHJS,iv:qYuVtYfLvU9uKUF1XB4bu+FGrtahTG1vPcpKxJGh6QU=,tag:eHQZabNdS+HsHSomRSg29A==,type:float]
enabled: ENC[AES256_GCM,data:TSm/fA==,iv:H4zLUQyW+u+siHsXAUTMORpo6zfRmfWXya521VF3xK8=,tag:+5NfVffmg9e3G3sW63zELw==,type:bool]
debug: ENC[AES256_GCM,data:R/EUz+s=,iv:nsxkLrLGl6LU4CZF4qzN8AEuhJfKqs/qqyk4VekAxz8=,tag:WENuYl8uqasTrcWLkIZlRQ==,type:bool]
since: ENC[AES256_GCM,data:ZbBsoqGw7i7Ydi3oJd5BVz2zGKg=,iv:CiCwI5BFwn1lzl7BBnxBoSpz+cVnLEMPoCP28AljYpk=,tag:mPWDA3dPoojfM+zqzv6/Fw==,type:time]
hosts:
    - ENC[AES256_GCM,data:2Ov+prm9CIVTlsZZACDDeHDwTIc=,iv:k8wbq1yHVwemOsP17veaK7/3+63GzX9vzY0kVr40pYA=,tag:kAYOUvPrm0bs4ouwyfMAGg==,type:comment]
    - ENC[AES256_GCM,data:a/dG5eBFB1I166o=,iv:VLmIdw7Ub9Gxi8nGUbacyfTWdEAcZ01yaaOSXH/t75c=,tag:8B8uKWxMTXLhyikxANJbAg==,type:str]
    - name: ENC[AES256_GCM,data:dLCe,iv:ieRjq1HIS63x+TbQKI2OqHwces4/3RfQWEu+r7qxqmQ=,tag:/IYLeA3Gfafex6tjAyrpAQ==,type:str] #ENC[AES256_GCM,data:foboYS6kJyg3OoLhNQh0cvnB/wY=,iv:8tqu9M+R9J2mfkI/mDpL7TjBGQbXY8NsnBclp8JpccY=,tag:Xw0i/e9dpkroDDLw08kyrQ==,type:comment]
region_unencrypted: north
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBGdHc1NWRNNzJWZXlRVkVa
            bGhiYlBzNzFRMVJONTQrZFlCVG5Mb2xnWEJBCjF0aEtRMTZCN0NzaGVEMW9OaTY5
            UGNFRmw5UFNNaVZnRWV4R3BtcnZieG8KLS0tIEkxYyszakxGd2J0MGFCMWhUbWhO
            Z3QxTCsxaTN6Z21CV0c1V0p1RTBnMlUK3jiS/vofk7ztnWdCJDouCUVFkJ5t/T+y
            dCoMqR/kXHmLG8ydSoVzrh3g5VSFOgO+MuPdybxm5NkNKjH0BLWhtQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age19532xjsvyfrn5eqnsqpgw0lufskaslevsm7a28vjf8r37zwleels22f7ft
    lastmodified: "2026-12-30T08:45:35Z"
    mac: ENC[AES256_GCM,data:Q1LWsvfPR/33Hfyy0ia7lVRLjDAyQ16uuwH/MXi00K6kv/1Ow1RRO++wN4PFQeFXf1Dq6TVGaWMIhbW3OJqPwDNqKZd9cf8sF77mmShXO0c3erpEyqfgoZ28xnSyHYaCkQMlWFqKEaR9aU+ywlQut7EEGJ5EQNKwVSSMIkjlUeE=,iv:e9/672SAT1PA/SQY1UtW9BHBQlIQ0PXdV2ZrG1C5JOY=,tag:uszKrRDgZkGT4di9JJerbQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.3

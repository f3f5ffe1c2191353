apiVersion: isindir.github.com/v1alpha3
kind: SopsSecret
metadata:
    name: db
spec:
    secretTemplates:
        - name: db
          stringData:
            a: ENC[AES256_GCM,data:6w==,iv:LB7L/D+3KBbMg4SLFe+cGI9bZ+4mS2ARH2Jp+aqPfSE=,tag:LJnuYlyK19JIsuYfJwP//g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBhODlKaC84anZtMHZ2Q2do
            TVgrSjB3bW02Nm9LQWhuYXJibHovbDBUTG1jClEvRThyR3h4Z2t6SDMzQmZHYVNp
            YTdkeXBBTWZrZ2xTOUY1YitUcTlrWW8KLS0tIHU0NURRRU9xYVVDNnlGcUhZTktI
            amJNc3lDS1pwRjU4UFlqWTFiY0E5WU0K3SOpqWJTlcyxq/PyWmE0WTbV8d62KVVd
            Unrb6T4eNBrTtRzphz/NhYi/e2eBViSeK8wk5t3Gw73wdJAcPYwIww==
            -----END AGE ENCRYPTED FILE-----
          recipient: age19532xjsvyfrn5eqnsqpgw0lufskaslevsm7a28vjf8r37zwleels22f7ft
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-30T08:45:35Z"
    mac: ENC[AES256_GCM,data:TeGXf3dnLCV5N3aoY/1OYkYArT+1OVWIf0+gnN+wvZ29Xo8lxiVdnhD/7rIfc2vQ/7KeiYXBd8+SMWML54MpF3QieYIwVF8zXDHTX67ufObZf9lOfEIcn1LBDT7F8nce+8lVEPGdvyug/jfB7mC6s7uShRUDwhoRNHOYGax99zE=,iv:XoFmOvWBheLxfkktKTqWvT1n5uIHGaqpLhuKKEXILzY=,tag:xbaYUZYC5WVwT1Wj5j8hCQ==,type:str]
    version: 3.13.3

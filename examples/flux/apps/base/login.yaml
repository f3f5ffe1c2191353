apiVersion: v1
kind: Secret
metadata:
    name: login
    namespace: shop
stringData:
    password: ENC[AES256_GCM,data:h+oe42AlNieoQ6gg,iv:iiNFbBnz9ju3xcCAa8MPJ1PPmLvpaL+UeKDIAuAQeoM=,tag:7PaEEjlcQxu+dBbwZWpZGw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBWSkRpUHJHQ1JQVzB5NDY1
            ZWF4OWk4a0RGazA1T2JNS1lMNy9nNFErK25NCmlaeE1SbXFMdjhoVGw3aUJkVm8r
            RG04Zm9oMlJvMnNiTEN4VmRGY0pnUWcKLS0tIDJCRHhmUWwvaytjL3VWZ0NmMElo
            VkJmYVBta08wRW9hbnBXSjU5TkgybkkKGldWR4hnGlQXzEk3dOdDOQDi/xrhItSK
            DAfLkHKSfJZPM7GI6ZQPnBPmnGVmbcpGsWNHTOSZZQ55icmYTUmK5Q==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18dal3qdlctpjn8wvdxkan9a7976fpjas9qx6katfxsrvln3zhaysyp3qhn
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T23:05:05Z"
    mac: ENC[AES256_GCM,data:vnuNWj+0l/TZe2TZcJogeqiQ1Zayk91BoPVVV+bLWjA9NJ9wqm/WRBMDNd9riBa19xWR6way+RrPdtyhs+1J/Lu/fVE8V8G0bWAbsk2xq/UQC/aU0c0p8D67xhhTm5eX0tNVuKzkkT0VZOUB5Z7fOIptEOdmoh2N/vYoTqJvpvU=,iv:icNE8P+Aw7KKIkfMKP+XsN0xwAcx4iF8MtkvRwHMrYk=,tag:geiGxtBm34WyePT2riyykw==,type:str]
    version: 3.13.3

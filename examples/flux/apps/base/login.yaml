apiVersion: v1
kind: Secret
metadata:
    name: login
    namespace: shop
stringData:
    password: ENC[AES256_GCM,data:w8ZvrJqGI6S3j0Bc,iv:o0CDillvxJrrejYouavMfjQxOzQj8ld4g76Q9b7RRLQ=,tag:kTBlCnDMAWBvw4IDYr3VuQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBjbkFQUDhzbndzNFN5YU0x
            YWFiVFFSR3BKL1dkbS9ENERURDNYL2sxRVNFCmhTM3lqSGZ2cGZuZzI5QmlIdkxj
            Wm15OVdzWmJKbFhLU2d4ZjEvYWc3OTgKLS0tIFpiWmZLV1FWaHlQZUNmVGJUSk5R
            TkdCOTJyZmpHZ2xsbktsQnFMejdtTzgKbMG461cOq7nmbEYLbIga+yUi1JSKSt3N
            58RUAbwmwoMUW0L6mzP4zoNpcyuNT+S7H8ybUzpLe2eDwfJmUGrY0g==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18dal3qdlctpjn8wvdxkan9a7976fpjas9qx6katfxsrvln3zhaysyp3qhn
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-31T23:10:09Z"
    mac: ENC[AES256_GCM,data:6qt8OVWrCX4v+eIlZ3PxkxACCc92xGwp2AkYuXn8reBdPGzjmWC2HHZGOwR+Ue/YxytpPqQF1rgG1L/Bqm4gpLbXf2oheCvitPj3IPZwUgqbFYhgj4Tz5iHWJ6/jQKz1kMppM0bMjTInAN+ZL83g8r7eodyHCC1OkfhBzkleGyc=,iv:0FTh3Y+EFG68fINWOcweTibBKxFd409SOXwfTx9WXC4=,tag:6Hk82FmX4lW+xbNLpZGESA==,type:str]
    version: 3.13.3

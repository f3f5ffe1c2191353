apiVersion: ENC[AES256_GCM,data:dmk=,iv:M6ZwDoqlYRfxWP920TzNWs/Oz0dvUTCAAoxeW9hFm5Q=,tag:APwEy+XuffMIBOEB1qzjUQ==,type:str]
kind: ENC[AES256_GCM,data:vhuUosRp,iv:gcW56fYFZFY3fMuibD6MQB7+jXTBzvGJ8C9nDmW9cN8=,tag:7Pz+VrpCJ4gH2KTohXzReA==,type:str]
metadata:
    name: ENC[AES256_GCM,data:5xc=,iv:GeOuRQLWvxzIsj0MKVm+Qlh7mXYbm1occUW4SoHNB7w=,tag:uj2GVcWq82y9RRYj7Cgfeg==,type:str]
stringData:
    a: ENC[AES256_GCM,data:ow==,iv:nsm3x9fLn2VVEZQNZ8x6CH9gJdfFBmS2XTWHJjJB620=,tag:fXPBpwWooO2IGtg7TY0Xsg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBmVVF5bFA0WldIQzdyc2kw
            S0FZMFdmWkhDci93MTlaczJyTXdXcFlnR0hFCk42V2pEUmxYa1BMQ0tEbTFHdWlB
            dzFSNGNDRFpMaTJPRmphakF2OTdDUjAKLS0tIDhuM0dac3JMSHR4ekVSRHB0UUt6
            QTl2WWNhOFNxNTU0Z0llZ1d6azJUM00KTe7Dj6457QZWbOxu7BO36/2tVox9LDMW
            t/tXF4fL4YVhU/xH19W+ydVsxQuxUT3g9YEdRCKUOWU927pxwirLIQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age19532xjsvyfrn5eqnsqpgw0lufskaslevsm7a28vjf8r37zwleels22f7ft
    lastmodified: "2026-12-30T08:45:35Z"
    mac: ENC[AES256_GCM,data:zdLgRL2xmRNpeBCgBWfeOnXgbKCHVUZMztAoKfjjm/WdiDhYvPOjvIlbnqFmLyon5a/apn/GAkVDKKtUjUOHaXDhyccUeHRPx50tZVHW5I1LK6y6YoHDYNGhZSrNcxKi5XG/Vb/GclXCQVooGGFrmPxmf6dOvXs2VK2foCOfBIo=,iv:RsH0PlLIwrBlmAdWpD1cpLkwHxM6u9x0TjbdTMwdFlI=,tag:n+MCSqNuyVhuWZ0wlxqc4g==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.3

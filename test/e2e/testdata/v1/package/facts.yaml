apiVersion: rehearse/v1
kind: Facts
namespaces: [shop]
secrets: [{namespace: shop, name: db, keys: [password]}]

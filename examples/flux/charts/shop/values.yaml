host: shop.example
replicas: 1
tag: latest

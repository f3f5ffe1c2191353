apiVersion: v2
name: shop
version: 1.0.0
description: An example with a fault that `helm install` and `helm upgrade` never show.

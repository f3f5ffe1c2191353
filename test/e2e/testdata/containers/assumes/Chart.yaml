apiVersion: v2
name: assumes
version: 1.0.0
description: A Job makes a Secret, and a webhook admits a ConfigMap, unless the values say otherwise.

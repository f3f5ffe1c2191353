apiVersion: v2
name: causes
version: 1.0.0
description: One workload for each fault that only a running container shows.

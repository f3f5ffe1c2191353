#!/usr/bin/env bash
# Makes the Docker network of the test clusters, from which nothing is forwarded. It needs root.
# A network that Docker calls internal will not do: it publishes no port, and kind needs one on loopback.
set -euo pipefail

network=${1:?the name of the network}

# Docker asks a resolver on loopback from the machine itself, past any rule for the network.
if grep -q '^nameserver *\(127\.\|::1\)' /etc/resolv.conf && ! grep -qs '"dns"' /etc/docker/daemon.json; then
	echo "Docker would forward the nodes' DNS. Name a resolver under \"dns\" in /etc/docker/daemon.json." >&2
	exit 1
fi

# The rule comes first, so that the network never exists without it.
rule=(DOCKER-USER --in-interface "$network" ! --out-interface "$network" --jump REJECT)
iptables --check "${rule[@]}" 2>/dev/null || iptables --insert "${rule[@]}"

docker network inspect "$network" >/dev/null 2>&1 ||
	docker network create "$network" --subnet 172.30.99.0/24 \
		--opt com.docker.network.bridge.name="$network" \
		--opt com.docker.network.bridge.enable_ip_masquerade=false >/dev/null

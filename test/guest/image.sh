#!/usr/bin/env bash
# Builds a node image for kind, and the disk of the guest, without any registry: from Debian's packages and the
# programs that make has built. It needs root and Docker. kind's own files are taken from its Go module.
set -euo pipefail

tag=rehearse-test-node:latest
kind=${1:?the folder of the module sigs.k8s.io/kind}
here=$(cd "$(dirname "$0")" && pwd)
programs=$here/../../bin/stock/bin
built=$here/../../bin/guest
debian=$built/debian.tar

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

packages=systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,docker-registry
packages+=,iptables,nftables,conntrack,iproute2,kmod,procps,jq,curl,busybox-static
packages+=,docker.io,linux-image-cloud-amd64

if [ ! -f "$debian" ] || [ "$(cat "$debian.packages")" != "$packages" ]; then
	unshare --mount debootstrap --variant=minbase --include="$packages" bookworm "$root" >"$work/log" ||
		{ tail "$work/log" >&2; exit 1; }
	mkdir -p "$built"
	tar -C "$root" --exclude=./var/cache/apt -cf "$debian" .
	echo "$packages" >"$debian.packages"
else
	mkdir "$root"
	tar -C "$root" -xf "$debian"
fi

# new starts an image's file system. The functions after it add to that.
new() {
	files=$(mktemp -d -p "$work")
	chmod 755 "$files"
	mkdir -p "$files"/{bin,etc,tmp,usr/local/bin}
	chmod 1777 "$files/tmp"
}

ours() { (cd "$programs" && cp "$@" "$files/usr/local/bin"); }

shell() {
	cp "$root/bin/busybox" "$files/bin"
	chroot "$files" /bin/busybox --install -s /bin
	printf 'root:x:0:0::/:/bin/sh\napp:x:100:100::/home/app:/bin/sh\n' >"$files/etc/passwd"
}

# debians adds Debian's files, with the libraries that they need.
debians() {
	for file in "$@" $(chroot "$root" ldd "$@" | grep -o '/[^ :]*\.so[^ :]*' | sort -u); do
		mkdir -p "$files$(dirname "$file")"
		chroot "$root" cat "$file" >"$files$file"
		chmod 755 "$files$file"
	done
}

# save ends an image. Further arguments are lines of a Dockerfile.
save() {
	local name=$1
	shift
	tar -C "$files" -c . | docker import "${@/#/--change=}" \
		--change='ENV PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin' - "$name" >/dev/null
	saved+=("$name")
}

also() {
	docker tag "${saved[-1]}" "$1"
	saved+=("$1")
}

# archive moves the images that have been saved from Docker into the node.
archive() {
	docker save --output "$root/kind/$1" "${saved[@]}"
	docker image rm "${saved[@]}" >/dev/null
	saved=()
}

cp -r --no-preserve=mode "$kind"/images/base/files/{etc,kind} "$root"
install "$kind/images/base/files/usr/local/bin/entrypoint" "$here"/node/{boot,pod-network,prepare} "$root/usr/local/bin"
chmod +x "$root"/kind/bin/*
install "$programs"/kube{let,adm,ctl} "$root/usr/bin"
install -D -m 644 -t "$root/kind/manifests" "$here"/node/default-*.yaml
install -m 644 "$here/node/registry.yaml" "$root/kind"
install -m 644 "$here/node/registry.service" "$root/etc/systemd/system"

version=$("$programs/kubeadm" version --output short)
printf %s "$version" >"$root/kind/version"
"$programs/kubeadm" config images list --kubernetes-version "$version" >"$root/kind/system-images"
system() { grep "/$1:" "$root/kind/system-images"; }

saved=()
for program in etcd kube-apiserver kube-controller-manager kube-scheduler; do
	new && ours $program && save "$(system $program)" 'ENV GOGC=400'
done
new && ours coredns && save "$(system coredns)" 'ENTRYPOINT ["coredns"]'
new && shell && save "$(system pause)" 'ENTRYPOINT ["sleep", "inf"]'
new && shell && ours local-path-provisioner && save registry.example/local-path-provisioner:1

new
ours kube-proxy
mapfile -t extensions < <(chroot "$root" sh -c 'ls /usr/lib/*/xtables/*.so')
debians /usr/sbin/xtables-nft-multi /usr/sbin/nft "${extensions[@]}"
for name in {iptables,ip6tables}{,-save,-restore}; do ln -s xtables-nft-multi "$files/usr/sbin/$name"; done
save "$(system kube-proxy)"
archive system.tar

new && shell && ours workload
save registry.example/app:nonroot 'ENTRYPOINT ["workload"]' 'USER 65532'
save registry.example/app:named 'ENTRYPOINT ["workload"]' 'USER app'
save registry.example/app:1 'ENTRYPOINT ["workload"]'
also registry.example/app:2

# podinfo, and what the tests of its chart run, under the names that the chart asks for.
new && shell && ours podcli
install -D "$programs/podinfo" "$files/home/app/podinfo"
save "ghcr.io/stefanprodan/podinfo:$("$programs/podinfo" --version)" 'WORKDIR /home/app' 'USER app'

# The probe's default of one second is too short under emulation.
new && shell && debians /usr/bin/curl /usr/bin/jq && ours grpc-health-probe
printf '#!/bin/sh\nexec grpc-health-probe -connect-timeout 1m -rpc-timeout 1m "$@"\n' |
	install /dev/stdin "$files/usr/local/bin/grpc_health_probe"
save curlimages/curl:7.69.0
also giantswarm/tiny-tools:latest
also stefanprodan/grpc_health_probe:v0.3.0
archive workloads.tar

unshare --net --pid --fork --mount-proc --root="$root" /usr/local/bin/prepare >"$work/log" 2>&1 ||
	{ tail "$work/log" >&2; exit 1; }
rm "$root/usr/local/bin/prepare"

# import_node gives an engine the image, which needs neither the guest's kernel nor its Docker.
import_node() {
	tar -C "$root" --exclude=./boot --exclude=./usr/lib/modules --exclude=./usr/{bin/docker,sbin/dockerd} -c . |
		docker "$@" import --change='ENTRYPOINT ["/usr/local/bin/boot"]' \
			--change='ENV container=docker PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' - "$tag"
}
import_node

# The guest's Docker gets it now, which under emulation would take minutes. This engine only stores it.
echo '{}' >"$work/daemon.json"
unshare --net --mount dockerd --config-file="$work/daemon.json" --data-root="$work/docker" --exec-root="$work/run" \
	--pidfile="$work/pid" --host="unix://$work/socket" --storage-driver=overlay2 --bridge=none --iptables=false \
	>"$work/log" 2>&1 &
until docker --host="unix://$work/socket" info >/dev/null 2>&1; do
	kill -0 $! || { tail "$work/log" >&2; exit 1; }
	sleep 1
done
import_node --host="unix://$work/socket"
kill $!
wait $!
mkdir -p "$root/var/lib/docker"
mv "$work"/docker/{image,overlay2} "$root/var/lib/docker"

install "$here"/{join,network.sh} "$programs"/{agent,coredns,kube-proxy} "$root/usr/local/bin"
install -m 644 "$here"/units/* "$root/etc/systemd/system"
echo guest >"$root/etc/hostname"
echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
echo 'nameserver 10.0.2.3' >"$root/etc/resolv.conf"

install -m 644 "$root"/boot/vmlinuz-* "$built/vmlinuz"
install -m 644 "$root"/boot/initrd.img-* "$built/initrd.img"
rm -f "$built/disk.img"
mkfs.ext4 -q -O ^has_journal -d "$root" "$built/disk.img" 20G

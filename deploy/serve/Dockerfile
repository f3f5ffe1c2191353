# From the repository's top: make build && docker build -f deploy/serve/Dockerfile -t IMAGE bin
# Argo CD's image brings git, git-lfs, ssh and gpg.
FROM quay.io/argoproj/argocd:v3.6.7
COPY rehearse /usr/local/bin/rehearse
ENTRYPOINT ["/usr/bin/tini", "--", "rehearse"]

# `rehearse serve` beside an Argo CD in the namespace argocd. See docs/serve.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: argocd
resources: [server.yaml, network.yaml]
patches: [{path: settings.yaml}]
images:
  - name: rehearse-serve
    newName: registry.example/rehearse-serve # your build of the Dockerfile in this folder
    newTag: latest

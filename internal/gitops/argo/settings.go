package argo

import (
	"context"
	"io"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/util/settings"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

// Settings reads the data of an argocd-cm with Argo CD's own code. That code reads only from a Kubernetes client,
// so it gets a fake one.
func Settings(ctx context.Context, data map[string]string) *settings.SettingsManager {
	logrus.SetOutput(io.Discard)

	labelled := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: Namespace,
			Name:      name,
			Labels:    map[string]string{"app.kubernetes.io/part-of": "argocd"},
		}
	}

	client := fake.NewSimpleClientset(
		&corev1.ConfigMap{ObjectMeta: labelled(common.ArgoCDConfigMapName), Data: data},
		&corev1.Secret{ObjectMeta: labelled(common.ArgoCDSecretName)},
	)
	return settings.NewSettingsManager(ctx, client, Namespace)
}

package controlplane

import (
	"context"
	"fmt"
	"net/url"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/tools/cache"
)

// etcdSocket is relative to the child's private folder, because a socket's path may hold only about 100 bytes.
const etcdSocket = "unix://etcd:0"

// store is an etcd server and a client that calls it without a socket.
type store struct {
	server *embed.Etcd
	client *kubernetes.Client
}

func startEtcd() (*store, error) {
	socket, err := url.Parse(etcdSocket)
	if err != nil {
		return nil, err
	}

	wal.SegmentSizeBytes = 4 << 20 // etcd reserves two segments on disk, of 64 MB by default

	config := embed.NewConfig()
	config.Dir = "etcd"
	config.ListenClientUrls = []url.URL{*socket}
	config.AdvertiseClientUrls = []url.URL{*socket}
	config.ListenPeerUrls = nil
	config.UnsafeNoFsync = true
	config.TickMs = 2
	config.ElectionMs = 10
	config.MaxTxnOps = 1024
	config.EnableGRPCGateway = false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.Must(zap.NewProduction(zap.IncreaseLevel(zap.ErrorLevel))))

	server, err := embed.StartEtcd(config)
	if err != nil {
		return nil, fmt.Errorf("starting etcd: %w", err)
	}

	<-server.Server.ReadyNotify()

	client := &kubernetes.Client{Client: v3client.New(server.Server)}
	client.Kubernetes = client
	watches := adapter.WatchServerToWatchClient(v3rpc.NewWatchServer(server.Server))
	client.Watcher = clientv3.NewWatchFromWatchClient(queuedWatches{watches}, client.Client)

	return &store{server: server, client: client}, nil
}

// queuedWatches gives watch requests the buffer that a socket would. Without one, client and server block each other
// for good once more than 128 watches start or end at once.
type queuedWatches struct{ etcdserverpb.WatchClient }

type queuedStream struct {
	etcdserverpb.Watch_WatchClient
	requests chan *etcdserverpb.WatchRequest
}

func (w queuedWatches) Watch(ctx context.Context, options ...grpc.CallOption) (etcdserverpb.Watch_WatchClient, error) {
	stream, err := w.WatchClient.Watch(ctx, options...)
	if err != nil {
		return nil, err
	}

	queued := queuedStream{stream, make(chan *etcdserverpb.WatchRequest, 1<<14)}
	go func() {
		for {
			select {
			case request := <-queued.requests:
				_ = stream.Send(request) // the next Recv fails too
			case <-stream.Context().Done():
				return
			}
		}
	}()

	return queued, nil
}

func (s queuedStream) Send(request *etcdserverpb.WatchRequest) error {
	select {
	case s.requests <- request:
		return nil
	case <-s.Context().Done():
		return s.Context().Err()
	}
}

func (s *store) revision() int64 { return s.server.Server.KV().Rev() }

// direct makes the API server's storage use the in-process client. By default each of some 70 resources opens
// a connection and fills a watch cache of its own, which pays off only with many watchers.
func (s *store) direct(inner generic.RESTOptionsGetter) generic.RESTOptionsGetter {
	return directOptions{inner: inner, store: s}
}

type directOptions struct {
	inner generic.RESTOptionsGetter
	store *store
}

func (d directOptions) GetRESTOptions(
	resource schema.GroupResource,
	example runtime.Object,
) (generic.RESTOptions, error) {
	options, err := d.inner.GetRESTOptions(resource, example)
	options.Decorator = d.store.newStorage
	options.CountMetricPollPeriod = 0

	if err == nil && resource.String() == crdResource {
		options.StorageConfig = new(*options.StorageConfig)
		options.StorageConfig.Codec = crdCodec{Codec: options.StorageConfig.Codec, specs: &sync.Map{}}
	}
	return options, err
}

func (s *store) newStorage(
	config *storagebackend.ConfigForResource,
	prefix string,
	_ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object,
	_ storage.AttrFunc,
	_ storage.IndexerFuncs,
	_ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	versioner := storage.APIObjectVersioner{}
	decoder := etcd3.NewDefaultDecoder(config.Codec, versioner)

	backend, err := etcd3.New(
		s.client, nil, config.Codec, newObject, newList, config.Prefix, prefix, config.GroupResource,
		identity.NewEncryptCheckTransformer(), config.LeaseManagerConfig, decoder, versioner,
	)
	if err != nil {
		return nil, nil, err
	}
	return backend, backend.Close, nil
}

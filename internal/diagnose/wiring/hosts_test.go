package wiring

import (
	"fmt"
	"testing"
)

func TestHostsIn(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"URL", "postgres://user:pa-ss@shop-db:5432/shop", "[{shop-db 5432}]"},
		{"URL", "jdbc:mysql://shop-db/shop?ssl=false", "[{shop-db 0}]"},
		{"URL", "mongodb://db-0.db:27017,db-1.db:27017/", "[{db-0.db 27017} {db-1.db 27017}]"},
		{"TARGET", "dns:///shop-api:9000", "[{shop-api 9000}]"},
		{"DB_HOST", "shop-db", "[{shop-db 0}]"},
		{"PGHOST", "shop-db", "[{shop-db 0}]"},
		{"redisHost", "shop-cache", "[{shop-cache 0}]"},
		{"KAFKA_BROKERS", "one, two", "[{one 0} {two 0}]"},
		{"PEER", "$(POD_NAME).peers.shop.svc.cluster.local", "[{*.peers.shop.svc 0}]"},
		{"", "serve --db-host shop-db --cache=shop-cache:6379", "[{shop-db 0} {shop-cache 6379}]"},
		{"", "sh -c until nc -z -w 2 shop-db 5432; do sleep 1; done", "[{shop-db 0}]"},
		{"", "pg_isready -h shop-db", "[{shop-db 0}]"},
		{"app.yaml", "db:\r\n  host: \"shop-db\"\r\n  # host: old-db\r\n", "[{shop-db 0}]"},
		{"nginx.conf", "upstream api {\n  server shop-api:80;\n}\n", "[{shop-api 80}]"},

		{"DB_NAME", "shop-db", "[]"},
		{"RABBITMQ_VHOST", "shop", "[]"},
		{"NO_PROXY", "shop-db,.shop.svc", "[]"},
		{"BUCKET_URL", "s3://shop-db/dumps", "[]"},
		{"URL", "http://$(RELEASE)-db:80", "[]"},
		{"URL", "http://shop-${COLOUR}:80", "[]"},
		{"IMAGE", "registry.example/shop-db:16", "[]"},
		{"run.sh", "echo the server is up\necho host lookup failed\n", "[]"},
		{"nginx.conf", "upstream shop-api {\n}\nproxy_pass http://shop-api;\n", "[]"},
	} {
		if got := fmt.Sprint(HostsIn(c.name, c.value)); got != c.want {
			t.Errorf("%s=%q: got %s, want %s", c.name, c.value, got, c.want)
		}
	}
}

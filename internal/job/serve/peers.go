package serve

import (
	"log/slog"
	"net"
	"os"

	"github.com/prometheus/procfs"
)

// ownUsers accepts only the connections of this process's user and of root. Argo CD's API has no password, and a
// port on loopback is open to everyone on the machine.
type ownUsers struct {
	net.Listener
	log *slog.Logger
}

// private guards a listener on loopback, where the system says whose each socket is.
func private(listener net.Listener, log *slog.Logger) net.Listener {
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return listener
	}
	if user, known := userAt(listener.Addr(), &net.TCPAddr{}); !known || user != os.Geteuid() {
		log.Warn("every user of this machine can ask for renders. --client-ca would stop that")
		return listener
	}
	return ownUsers{listener, log}
}

func (l ownUsers) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if user, known := userAt(conn.RemoteAddr(), conn.LocalAddr()); known && (user == 0 || user == os.Geteuid()) {
			return conn, nil
		}
		l.log.Warn(
			"refused another user of this machine. --client-ca would let in whoever has a certificate",
			"peer",
			conn.RemoteAddr().String(),
		)
		_ = conn.Close() // nothing was written
	}
}

// userAt finds the owner of a socket. The kernel's table can skip a line while it changes, so it is read again.
func userAt(local, remote net.Addr) (user int, known bool) {
	here := local.(*net.TCPAddr)
	there := remote.(*net.TCPAddr)
	proc, err := procfs.NewDefaultFS()
	for try := 0; err == nil && try < 3; try++ {
		// Either may be switched off.
		four, _ := proc.NetTCP() //nolint:staticcheck // netlink would be faster, but clients keep their connections
		six, _ := proc.NetTCP6() //nolint:staticcheck // as above
		for _, line := range append(four, six...) {
			// A socket that nobody holds any longer has no inode, and no true owner.
			if line.Inode != 0 && line.LocalAddr.Equal(here.IP) && int(line.LocalPort) == here.Port &&
				int(line.RemPort) == there.Port &&
				(there.IP == nil || line.RemAddr.Equal(there.IP)) {
				return int(line.UID), true
			}
		}
	}
	return 0, false
}

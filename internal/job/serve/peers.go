package serve

import (
	"log/slog"
	"net"
	"os"

	"github.com/prometheus/procfs"
)

// sameUserListener accepts only connections from this process's user and from root. Argo CD's API has no password,
// and a port on loopback is open to everyone on the machine.
type sameUserListener struct {
	net.Listener
	log *slog.Logger
}

// restrictToOwnUser wraps a listener on loopback in a sameUserListener, if the system tells who owns each socket.
// It returns any other listener as it is.
func restrictToOwnUser(listener net.Listener, log *slog.Logger) net.Listener {
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return listener
	}

	// Look up our own socket, to see whether the system's answers can be relied on.
	user, known := socketOwner(listener.Addr(), &net.TCPAddr{})
	if !known || user != os.Geteuid() {
		log.Warn("every user of this machine can ask for renders. --client-ca would stop that")
		return listener
	}

	return sameUserListener{listener, log}
}

func (l sameUserListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}

		user, known := socketOwner(conn.RemoteAddr(), conn.LocalAddr())
		if known && (user == 0 || user == os.Geteuid()) {
			return conn, nil
		}

		l.log.Warn("refused another user of this machine. --client-ca would let in whoever has a certificate",
			"peer", conn.RemoteAddr().String())
		_ = conn.Close() // nothing was written, so nothing can be lost
	}
}

// socketOwner finds the user who owns the socket with these two ends.
func socketOwner(local, remote net.Addr) (user int, known bool) {
	here := local.(*net.TCPAddr)
	there := remote.(*net.TCPAddr)

	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, false
	}

	// A read of the kernel's table can skip a line while the table changes, so try several times.
	for range 3 {
		// Errors are ignored, because either IPv4 or IPv6 may be switched off.
		v4, _ := proc.NetTCP()  //nolint:staticcheck // netlink would be faster, but clients keep their connections
		v6, _ := proc.NetTCP6() //nolint:staticcheck // as above

		for _, line := range append(v4, v6...) {
			// A socket that nobody holds any longer has no inode, and no true owner.
			isHeld := line.Inode != 0
			sameLocal := line.LocalAddr.Equal(here.IP) && int(line.LocalPort) == here.Port
			sameRemote := int(line.RemPort) == there.Port && (there.IP == nil || line.RemAddr.Equal(there.IP))
			if isHeld && sameLocal && sameRemote {
				return int(line.UID), true
			}
		}
	}

	return 0, false
}

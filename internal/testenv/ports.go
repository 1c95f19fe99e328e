package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

// Browsers refuse some ports up to 10080, and scripts/with-servers starts at 30000.
const lowestPort, ports = 10100, 19900

// Each test process walks the ports from a place of its own, and repeats none.
var (
	firstPort = rand.Int32N(ports)
	portsUsed atomic.Int32
)

// FreeAddr returns a loopback address that nothing listens on, and that no other
// test gets until this one ends. Its port lies below the ephemeral range, so that
// no outgoing connection takes it while its server is down.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		if addr := fmt.Sprintf("127.0.0.1:%d", lowestPort+(firstPort+portsUsed.Add(1))%ports); claim(t, addr) {
			return addr
		}
	}
	t.Fatal("no free port on loopback")
	return ""
}

// claim holds the UDP port of the same number, which other test processes see.
func claim(t testing.TB, addr string) bool {
	held, err := net.ListenPacket("udp", addr)
	if err != nil {
		return false
	}
	t.Cleanup(func() { held.Close() })
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return false
	}
	l.Close()
	return true
}

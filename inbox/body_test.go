package inbox_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/semel/semel/inbox"
	"github.com/semel/semel/internal/testenv"
)

func listen(t *testing.T, sources []inbox.Source) (*node, *httptest.Server) {
	n := start(t, testenv.SQLite(t), inbox.Config{Sources: sources})
	server := httptest.NewServer(n.Handler("shop"))
	t.Cleanup(server.Close)
	return n, server
}

// announce sends a request's head, and none of its body.
func announce(t *testing.T, server *httptest.Server, size int) net.Conn {
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n", size)
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	if err := conn.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	response.Body.Close()
	return response.StatusCode
}

func postTo(t *testing.T, server *httptest.Server, body io.Reader) int {
	t.Helper()
	response, err := server.Client().Post(server.URL, "", body)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	return response.StatusCode
}

func TestOversizedBodyIsRefusedUnread(t *testing.T) {
	sources := shop(t, "none")
	sources[0].MaxBody = 1000
	_, server := listen(t, sources)
	for _, size := range []int{1001, 1 << 30} {
		if got := statusOn(t, announce(t, server, size)); got != 413 {
			t.Errorf("%d announced bytes got %d", size, got)
		}
	}
}

func TestBodyOfUnknownLengthIsReadUpToTheLimit(t *testing.T) {
	for _, limit := range []int{100, 16 << 10, 256 << 10, 1 << 20} {
		sources := shop(t, "none")
		sources[0].MaxBody = int64(limit)
		n, server := listen(t, sources)
		for size, want := range map[int]int{0: 200, limit - 1: 200, limit: 200, limit + 1: 413} {
			if got := postTo(t, server, io.MultiReader(bytes.NewReader(make([]byte, size)))); got != want {
				t.Errorf("%d bytes under a limit of %d got %d", size, limit, got)
			}
		}
		n.wantRows(fmt.Sprintf("semel_payloads WHERE length(body) IN (0, %d, %d)", limit-1, limit), 3)
	}
}

func TestSenderThatReadsOnlyAfterSendingLearnsThatItsBodyIsTooLarge(t *testing.T) {
	const limit = 8 << 20
	sources := shop(t, "none")
	sources[0].MaxBody = limit
	n, server := listen(t, sources)
	body := make([]byte, 2*limit) // more than the sockets hold
	for name, change := range map[string]func(*http.Request){
		"declared":  func(*http.Request) {},
		"chunked":   func(r *http.Request) { r.ContentLength = -1 },
		"impatient": func(r *http.Request) { r.Header.Set("Expect", "100-continue") },
	} {
		request := httptest.NewRequest(http.MethodPost, server.URL, bytes.NewReader(body))
		change(request)
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		if err := request.Write(conn); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := statusOn(t, conn); got != 413 {
			t.Errorf("%s: got %d", name, got)
		}
	}
	n.wantRows("semel_events", 0)
}

func TestCutOffBodyIsNotAnEvent(t *testing.T) {
	n, server := listen(t, shop(t, "none"))
	conn := announce(t, server, 100)
	fmt.Fprint(conn, "half")
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if got := statusOn(t, conn); got != 400 {
		t.Errorf("got %d", got)
	}
	n.wantRows("semel_events", 0)
}

func TestStalledUploadsDoNotKeepOthersOut(t *testing.T) {
	_, server := listen(t, shop(t, "none"))
	var stalled []net.Conn
	for i := range 160 {
		size := 256 << 10
		if i < 20 {
			size = 25 << 20
		}
		stalled = append(stalled, announce(t, server, size))
	}
	time.Sleep(200 * time.Millisecond)
	for _, size := range []int{1 << 10, 100 << 10, 20 << 20} {
		testenv.Eventually(t, "room", func() bool { return postTo(t, server, strings.NewReader(strings.Repeat("x", size))) == 200 })
	}
	// Two of these got room and lost it, and the others never got any.
	refused := 0
	for _, conn := range stalled[:20] {
		if err := conn.SetReadDeadline(time.Now().Add(3 * time.Second)); err != nil {
			t.Fatal(err)
		}
		if line, _ := bufio.NewReader(conn).ReadString('\n'); strings.Contains(line, "503") {
			if refused++; refused == 10 {
				return
			}
		}
	}
	t.Errorf("only %d of 20 huge stalled uploads got 503", refused)
}

//go:build unix

package examples

import (
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel/semel/internal/testenv"
)

const declined = 13 // the amount that the provider refuses

// A provider charges once for each idempotency key, and refuses a key that is in flight.
type provider struct {
	*httptest.Server
	hang   atomic.Value // "before" or "after" a charge, to hang there until the caller has gone
	hung   atomic.Int32
	busy   sync.Map
	mu     sync.Mutex
	ids    map[string]int // by key
	owners map[string]int // charges by owner
}

func startProvider(t *testing.T) *provider {
	p := &provider{ids: map[string]int{}, owners: map[string]int{}}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Owner  string
			Amount int
		}
		body, _ := io.ReadAll(r.Body)
		key := r.Header.Get("Idempotency-Key")
		if _, busy := p.busy.LoadOrStore(key, true); busy {
			w.WriteHeader(http.StatusConflict)
			return
		}
		defer p.busy.Delete(key)
		hangAt := func(point string) {
			if p.hang.Load() == point {
				p.hung.Add(1)
				<-r.Context().Done()
				panic(http.ErrAbortHandler)
			}
		}
		if json.Unmarshal(body, &asked) != nil || asked.Amount == declined {
			http.Error(w, `{"paid":0}`, http.StatusPaymentRequired)
			return
		}
		hangAt("before")
		p.mu.Lock()
		if key == "" || p.ids[key] == 0 {
			p.ids[key] = len(p.ids) + 1
			p.owners[asked.Owner]++
		}
		id := p.ids[key]
		p.mu.Unlock()
		hangAt("after")
		fmt.Fprintf(w, `{"id":"ch_%d","paid":%d}`, id, asked.Amount)
	}))
	t.Cleanup(p.Close)
	return p
}

// A wallet is the service's database and provider.
type wallet struct {
	*testing.T
	url, name string
	db        *sql.DB
	provider  *provider
}

func newWallet(t *testing.T) *wallet {
	w := &wallet{T: t, url: testenv.Postgres(t), name: testenv.Name(), provider: startProvider(t)}
	w.db = testenv.Open(t, "pgx", w.url)
	w.db.SetMaxOpenConns(1)
	schema, err := os.ReadFile(example(t, "wallet/schema.sql"))
	check(t, err)
	w.exec(string(schema))
	return w
}

func (w *wallet) exec(statements string) {
	w.Helper()
	_, err := w.db.Exec(statements)
	check(w.T, err)
}

// start starts a copy of the service, with pgx's smallest default pool.
func (w *wallet) start() (url string, _ *testenv.Process) {
	addr := testenv.FreeAddr(w)
	cmd := exec.Command(testenv.Build(w, testenv.Root(w), "./examples/wallet"), "-listen", addr, "-lease", "1s")
	cmd.Env = append(os.Environ(), "DATABASE_URL="+w.url+"&pool_max_conns=4&application_name="+w.name, "PROVIDER_URL="+w.provider.URL, "WEBHOOK_SECRET="+secret)
	process := testenv.StartProcess(w, cmd)
	testenv.Eventually(w, "the service to listen", func() bool { return post("http://"+addr, http.Header{}, nil) != 0 })
	return "http://" + addr, process
}

// try returns the status and the body in one text.
func try(url, user, key, body string) string {
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	request.Header = http.Header{"X-User": {user}, "Idempotency-Key": {key}}
	response, err := client.Do(request)
	if err != nil {
		return "599 " + err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(text)))
}

// ask retries until it has a final answer.
func (w *wallet) ask(url, user, key, body string) (answer string) {
	testenv.Eventually(w, "a final answer", func() bool {
		answer = try(url, user, key, body)
		return answer[0] != '5' && answer[:3] != "409"
	})
	return answer
}

func (w *wallet) expect(owner string, charges, balance int) {
	w.Helper()
	var gotBalance, reserved int
	check(w.T, w.db.QueryRow(`SELECT balance, reserved FROM wallets WHERE owner = $1`, owner).Scan(&gotBalance, &reserved))
	w.provider.mu.Lock()
	defer w.provider.mu.Unlock()
	if got := w.provider.owners[owner]; got != charges || gotBalance != balance || reserved != 0 {
		w.Errorf("%s has %d charges, a balance of %d and %d reserved, want %d, %d and 0", owner, got, gotBalance, reserved, charges, balance)
	}
}

func (w *wallet) awaitDeliveries(n int) {
	w.Helper()
	testenv.Eventually(w, "the deliveries", func() bool {
		return number(w.T, w.db, `SELECT count(*) FROM semel_deliveries WHERE state = 'done'`) == n
	})
}

func TestWalletMovesMoneyOnceUnderARush(t *testing.T) {
	t.Parallel()
	w := newWallet(t)
	var nodes [2]string
	nodes[0], _ = w.start()
	nodes[1], _ = w.start()

	// Alice and Bob happen to choose the same key.
	users, answers := []string{"alice", "bob"}, make([]string, 24)
	testenv.Together(len(answers), func(i int) { answers[i] = w.ask(nodes[i/2%2]+"/topups", users[i%2], "first", `{"amount":100}`) })
	for i, answer := range answers {
		if answer != answers[i%2] || answer == answers[(i+1)%2] || !strings.HasSuffix(answer, `"paid":100}`) {
			t.Fatalf("the top-ups were answered %q", answers)
		}
	}
	if answer := w.ask(nodes[0]+"/topups", "alice", "second", fmt.Sprintf(`{"amount":%d}`, declined)); !strings.HasSuffix(answer, `"paid":0}`) {
		t.Errorf("a declined card was answered %q", answer)
	}

	// Ten transfers, three times each, of which Alice can afford three. Five more go to nobody.
	var made atomic.Int32
	testenv.Together(45, func(i int) {
		to := "bob"
		if i%15 >= 10 {
			to = "nobody"
		}
		if w.ask(nodes[i%2]+"/transfers", "alice", fmt.Sprint(i%15), `{"to":"`+to+`","amount":30}`)[:3] == "200" {
			made.Add(1)
		}
	})
	if made.Load() != 9 {
		t.Errorf("%d answers said that a transfer was made, want three times three", made.Load())
	}

	body, now := `{"id":"evt_1","type":"chargeback","owner":"bob","amount":100}`, fmt.Sprint(time.Now().Unix())
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(now + "." + body))
	signed := http.Header{"X-Timestamp": {now}, "X-Signature": {fmt.Sprintf("%x", mac.Sum(nil))}}
	testenv.Together(12, func(i int) {
		if status := post(nodes[i%2]+"/hooks/provider", signed, []byte(body)); status != 200 {
			t.Errorf("the webhook was answered %d", status)
		}
	})
	w.awaitDeliveries(4)
	w.expect("alice", 1, 10)
	w.expect("bob", 1, 90)
}

// killTopUpAsItHangs gives a top-up a copy of the service to itself, since one that
// hangs in the database soon takes the whole pool.
func (w *wallet) killTopUpAsItHangs(user string) {
	url, process := w.start()
	w.provider.hung.Store(0)
	var asking sync.WaitGroup
	asking.Go(func() {
		// On a slow machine a try can lose its lease on the way.
		for {
			try(url+"/topups", user, "key", `{"amount":100}`)
			select {
			case <-process.Exited():
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	sessions := ` FROM pg_stat_activity WHERE application_name = '` + w.name + `'`
	testenv.Eventually(w, "the top-up to get there", func() bool {
		return w.provider.hung.Load() > 0 || number(w.T, w.db, `SELECT count(*)`+sessions+` AND wait_event = 'PgSleep'`) > 0
	})
	process.Kill()
	asking.Wait()
	// The server notices a dead client only when the statement ends.
	testenv.Eventually(w, "its sessions to end", func() bool { return number(w.T, w.db, `SELECT count(pg_terminate_backend(pid))`+sessions) == 0 })
}

// Two top-ups are killed at each point. Alice retries hers, while the outbox's
// destination is paused. Bob never comes back.
func TestWalletChargesAndCreditsOnceWhereverItIsKilled(t *testing.T) {
	t.Parallel()
	points := []struct {
		name, provider, trigger string
		reserved                int
	}{
		{"before the reservation commits", "", `BEFORE INSERT ON semel_outbox FOR EACH ROW`, 0},
		{"before the charge", "before", "", 1},
		{"before the provider answers", "after", "", 1},
		{"before the charge is recorded", "", `BEFORE INSERT ON semel_results FOR EACH ROW WHEN (position('ch_' IN NEW.result) > 0)`, 1},
		{"before the credit commits", "", `AFTER UPDATE ON wallets FOR EACH ROW WHEN (NEW.balance > OLD.balance)`, 1},
		{"before the answer is stored", "", `BEFORE UPDATE ON semel_keys FOR EACH ROW WHEN (NEW.answer IS NOT NULL)`, 1},
	}
	testenv.Together(len(points), func(i int) {
		point := points[i]
		t.Run(point.name, func(t *testing.T) {
			w := newWallet(t)
			url, process := w.start()
			testenv.Eventually(t, "the destination", func() bool {
				return w.db.QueryRow(`UPDATE semel_destinations SET paused = true WHERE source = 'topups' RETURNING 1`).Scan(new(int)) == nil
			})
			w.ask(url+"/topups", "nobody", "makes the table of results", `{"amount":1}`)
			process.Kill()
			w.exec(`CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(120); RETURN NEW; END $$`)
			if w.provider.hang.Store(point.provider); point.trigger != "" {
				w.exec(`CREATE TRIGGER hang ` + point.trigger + ` EXECUTE FUNCTION hang()`)
			}

			w.killTopUpAsItHangs("alice")
			w.killTopUpAsItHangs("bob")
			w.exec(`DROP FUNCTION hang CASCADE`)
			w.provider.hang.Store("")

			url, _ = w.start()
			if answer := w.ask(url+"/topups", "alice", "key", `{"amount":100}`); !strings.HasSuffix(answer, `"paid":100}`) {
				t.Errorf("the retry was answered %q", answer)
			}
			w.expect("alice", 1, 100)
			w.exec(`UPDATE semel_destinations SET paused = false`)
			w.awaitDeliveries(1 + point.reserved)
			w.expect("alice", 1, 100)
			w.expect("bob", point.reserved, 100*point.reserved)
		})
	})
}

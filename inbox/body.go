package inbox

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

// A body has bodyTime to arrive, and a second more for each bodyRate bytes.
const (
	bodyTime = 15 * time.Second
	bodyRate = 128 << 10
)

var errBusy = &refusal{status: http.StatusServiceUnavailable, cause: "too many bytes are in flight: try again", unread: true}

// upload reads one request's body within the budget.
type upload struct {
	budget  *budget
	control *http.ResponseController
	body    []byte
	whole   bool
	share   *share
}

// read fills u.body, or says why not. The caller releases u.share either way.
func (u *upload) read(r *http.Request, limit int64) *refusal {
	if r.ContentLength > limit {
		return tooLarge(limit)
	}
	if r.ContentLength == 0 {
		return nil
	}
	// A body of unknown length gets more room each time it fills what it has.
	sizes := []int64{tinyBody, smallBody, limit + 1}
	if r.ContentLength > 0 {
		sizes = []int64{r.ContentLength}
	}
	var err error
	for i := 0; err == nil && i < len(sizes) && int64(len(u.body)) <= limit; i++ {
		size := min(sizes[i], limit+1)
		if !u.grow(size) {
			return errBusy
		}
		err = u.fill(r.Body, size, r.ContentLength < 0)
	}
	evicted := u.share != nil && u.share.settle(int64(cap(u.body)))
	switch {
	case int64(len(u.body)) > limit:
		return tooLarge(limit)
	case err == nil || errors.Is(err, io.EOF) && int64(len(u.body)) >= r.ContentLength:
		// Without this, the deadline would strike a sender that waits for an inline answer.
		u.deadline(time.Time{})
		u.whole = true
		return nil
	case evicted:
		return &refusal{status: http.StatusServiceUnavailable, cause: "the body came too slowly while other requests waited: try again", unread: true}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &refusal{status: http.StatusRequestTimeout, cause: "the body came too slowly"}
	}
	return &refusal{status: http.StatusBadRequest, cause: "the body was cut off or badly framed"}
}

// grow gets room and time for size bytes.
func (u *upload) grow(size int64) bool {
	var next *share
	if size > tinyBody {
		if u.share != nil {
			u.share.settle(int64(cap(u.body)))
		}
		if next = u.budget.poolFor(size).reserve(size, func() { u.deadline(time.Now()) }); next == nil {
			return false
		}
	}
	u.share.release()
	u.share = next
	u.deadline(time.Now().Add(timeFor(size)))
	return true
}

// fill reads until u.body has size bytes. Where that is only a guess, memory is
// taken as the bytes come.
func (u *upload) fill(r io.Reader, size int64, guessed bool) error {
	for noted := len(u.body); int64(len(u.body)) < size; {
		if len(u.body) == cap(u.body) {
			room := size
			if guessed {
				room = min(size, max(4<<10, 4*int64(len(u.body))))
			}
			u.body = append(make([]byte, 0, room), u.body...)
		}
		n, err := r.Read(u.body[len(u.body):cap(u.body)])
		if u.body = u.body[:len(u.body)+n]; err != nil {
			return err
		}
		if u.share != nil && len(u.body)-noted >= tinyBody {
			noted = len(u.body)
			u.share.advance()
		}
	}
	return nil
}

// discard reads and drops what is left of a body that has been answered, unless
// that is far over the limit. Many clients read no answer until they have sent it all.
func (u *upload) discard(r *http.Request, limit int64) {
	if u.control.Flush() == nil {
		most := 2*limit + smallBody
		u.deadline(time.Now().Add(timeFor(most)))
		_, _ = io.CopyN(io.Discard, r.Body, most) // the answer is out, whatever happens
	}
}

func (u *upload) deadline(t time.Time) {
	_ = u.control.SetReadDeadline(t) // a writer without deadlines leaves them to its server
}

func timeFor(size int64) time.Duration {
	return bodyTime + time.Duration(size/bodyRate)*time.Second
}

func tooLarge(limit int64) *refusal {
	return &refusal{status: http.StatusRequestEntityTooLarge, cause: fmt.Sprintf("the body is over this source's limit of %d bytes", limit), unread: true}
}

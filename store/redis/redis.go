// Package redis keeps locks and idempotency keys in Redis 6 or later, or Valkey,
// and serves the inbox as a cache. It does not store events.
package redis

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/semel/semel/internal/dburl"
)

// A Store is a client of one Redis, Sentinel group or Cluster. It is safe for
// concurrent use. Every key that it writes starts with "semel:".
type Store struct {
	client   goredis.UniversalClient
	cluster  bool
	releases *subscriber
}

// Open returns a store for one of these URLs, with "rediss" for TLS. It connects
// on first use, and the query takes go-redis's options.
//
//	redis://user:password@host:6379/0
//	redis+sentinel://host:26379/0?addr=host2:26379&master_name=main
//	redis+cluster://host:6379?addr=host2:6379
func Open(location string) (*Store, error) {
	client, err := newClient(location)
	var syntax *url.Error
	if errors.As(err, &syntax) {
		// That error quotes the URL, password included.
		err = errors.New("the URL is not of the form redis://user:password@host:6379/0")
	}
	if err != nil {
		return nil, fmt.Errorf("open Redis: %w", err)
	}
	_, cluster := client.(*goredis.ClusterClient)
	return &Store{client: client, cluster: cluster, releases: newSubscriber(client)}, nil
}

// newClient makes a client that honours contexts' deadlines, and reports a
// refused connection at once.
func newClient(location string) (goredis.UniversalClient, error) {
	u, err := dburl.Split(location)
	if err != nil {
		return nil, err
	} else if len(u.Hosts) > 1 {
		return nil, errors.New("the URL has several hosts: name the others of a Cluster or a Sentinel group with ?addr=, and give Redlock a URL for each")
	}
	scheme, topology, _ := strings.Cut(u.Scheme, "+")
	u.Scheme = scheme
	location = u.String()
	switch topology {
	case "":
		o, err := goredis.ParseURL(location)
		if err != nil {
			return nil, err
		}
		o.ContextTimeoutEnabled, o.DialerRetries = true, 1
		return goredis.NewClient(o), nil
	case "sentinel":
		o, err := goredis.ParseFailoverURL(location)
		if err != nil {
			return nil, err
		}
		if o.MasterName == "" {
			return nil, errors.New("a Sentinel URL needs ?master_name=NAME")
		}
		o.ContextTimeoutEnabled, o.DialerRetries = true, 1
		client := goredis.NewFailoverClient(o)
		client.AddHook(masterName(o.MasterName))
		return client, nil
	case "cluster":
		o, err := goredis.ParseClusterURL(location)
		if err != nil {
			return nil, err
		}
		o.ContextTimeoutEnabled, o.DialerRetries = true, 1
		return goredis.NewClusterClient(o), nil
	}
	return nil, fmt.Errorf("unknown scheme %s+%s: use redis, redis+sentinel or redis+cluster", scheme, topology)
}

// Close closes every connection.
func (s *Store) Close() error { return s.releases.close() }

package redis

import (
	"context"
	"errors"
	"fmt"
	"net"

	goredis "github.com/redis/go-redis/v9"
)

// masterName is a hook for a client of Sentinels. Where they do not know the name,
// go-redis fails to dial with an error that wraps Nil, which means a missing key.
type masterName string

func (name masterName) DialHook(dial goredis.DialHook) goredis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if errors.Is(err, goredis.Nil) {
			err = fmt.Errorf("no Sentinel that answers knows a master named %q: check master_name", string(name))
		}
		return conn, err
	}
}

func (masterName) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook { return next }

func (masterName) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return next
}
